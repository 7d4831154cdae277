package watch

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/tree"
)

// A Value is one node's data, decoded and kept up to date. It is safe for
// concurrent use.
//
// While the node does not exist the value is the zero T. While its data does not
// decode the value stays what it was. [Value.Err] reports both conditions.
type Value[T any] struct {
	source Source
	path   string
	decode func([]byte, any) error
	cache  *Cache
	latest atomic.Pointer[reading[T]]
}

// A reading is one immutable state of a Value.
type reading[T any] struct {
	value    T
	err      error
	modified tree.Revision // of the node; 0 if there is none
	outdated chan struct{} // closed when there is a later one
}

// Follow loads the node at path, and follows it until the Value or the engine is
// closed. It calls decode with each version of the data and a pointer to a new T,
// as json.Unmarshal and its like expect:
//
//	cfg, err := watch.Follow[Config](ctx, eng, "/config", json.Unmarshal)
//	defer cfg.Close()
//	limit := cfg.Get().Limit
//
// The context bounds the loading only. A node that is missing or does not decode
// is no failure of Follow, since it may be mended; a program that cannot start
// without a value checks [Value.Err].
func Follow[T any](ctx context.Context, source Source, path string, decode func(data []byte, into any) error) (*Value[T], error) {
	v := &Value[T]{source: source, path: path, decode: decode}
	v.latest.Store(&reading[T]{err: v.errMissing(), outdated: make(chan struct{})})
	var err error
	if v.cache, err = NewCache(ctx, source, path, Node, OnChange(v.update)); err != nil {
		return nil, err
	}
	return v, nil
}

// Get returns the latest value, without taking a lock. All callers share what it
// refers to, such as maps and slices, and must not change that.
func (v *Value[T]) Get() T { return v.latest.Load().value }

// Err returns nil if [Value.Get] reflects the node's latest data. Otherwise it
// matches [tree.ErrNoNode], the decoder's error, or the reason that the Value
// has stopped: [ErrClosed] or the engine's error.
func (v *Value[T]) Err() error {
	if err := v.cache.Err(); err != nil {
		return err
	}
	return v.latest.Load().err
}

// Sync waits until [Value.Get] reflects every write that returned before the call,
// such as the caller's own.
func (v *Value[T]) Sync(ctx context.Context) error {
	for v.cache.Err() == nil {
		r := v.latest.Load()
		w, err := v.source.Watch(ctx, v.path, Node, Initial())
		if err != nil {
			return err
		}
		first, err := w.Next(ctx) // the node, or Synced if there is none
		w.Close()
		if err != nil {
			return err
		}
		if v.awaitRevision(ctx, r, first) {
			return nil
		}
	}
	return v.cache.Err()
}

// awaitRevision waits for a reading no older than what a listing showed. It gives
// up after a while, since a cache that lags can skip a state without a word.
func (v *Value[T]) awaitRevision(ctx context.Context, r *reading[T], listed Event) bool {
	recheck := time.After(100 * time.Millisecond)
	for ; r.modified != listed.Node.Modified && r.modified <= listed.Revision; r = v.latest.Load() {
		select {
		case <-r.outdated:
		case <-recheck:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// Changed returns a channel that is closed at the next change to the node. To
// miss none, call it before [Value.Get].
func (v *Value[T]) Changed() <-chan struct{} { return v.latest.Load().outdated }

// Updates yields what [Value.Get] and [Value.Err] return, at once and then after
// each change; a slow loop skips to the latest. A missing node or bad data does
// not end the loop. When the context ends or the Value stops, it yields that
// error and ends.
func (v *Value[T]) Updates(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for ctx.Err() == nil && v.cache.Err() == nil {
			r := v.latest.Load()
			if !yield(r.value, r.err) {
				return
			}
			select {
			case <-r.outdated:
			case <-ctx.Done():
			case <-v.cache.Done():
			}
		}
		yield(v.Get(), cmp.Or(ctx.Err(), v.cache.Err()))
	}
}

// Done returns a channel that is closed when the Value stops following the node.
// Its last value stays readable.
func (v *Value[T]) Done() <-chan struct{} { return v.cache.Done() }

// Close stops following the node. It may be called more than once.
func (v *Value[T]) Close() { v.cache.Close() }

func (v *Value[T]) update(txn []Event) {
	previous := v.latest.Load()
	next := &reading[T]{outdated: make(chan struct{})}
	if outcome := txn[len(txn)-1]; outcome.Type == Deleted {
		next.err = v.errMissing()
	} else {
		next.modified = outcome.Node.Modified
		if err := v.decode(outcome.Node.Data, &next.value); err != nil {
			next.value = previous.value
			next.err = fmt.Errorf("watch: decoding version %d of %s: %w", outcome.Node.Version, v.path, err)
		}
	}
	v.latest.Store(next)
	close(previous.outdated)
}

func (v *Value[T]) errMissing() error { return fmt.Errorf("watch: %s: %w", v.path, tree.ErrNoNode) }
