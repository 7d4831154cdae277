package watch

import (
	"context"
	"fmt"
	"iter"

	"github.com/paddock/paddock/internal/hub"
	"github.com/paddock/paddock/internal/znode"
)

// A Watcher delivers every change in its scope, once, in its shard's order. It
// has no goroutine, but holds its backlog until it is closed.
//
// Its methods are safe for concurrent use; each event goes to one caller.
type Watcher struct {
	cluster   func() uint64
	sub       *hub.Subscription
	namespace znode.Namespace
}

// Open is how an engine makes a Watcher. Applications call Engine.Watch instead.
// The context bounds the set-up only.
func Open(ctx context.Context, src hub.Source, path string, scope Scope, opts ...Option) (*Watcher, error) {
	namespace := znode.Namespace(src.Prefix)
	path, err := namespace.Path(path)
	if err != nil {
		return nil, err
	}
	settings := settingsOf(opts)
	request, err := settings.request(hub.Scope{Path: path, Reach: hub.Reach(scope)})
	if err != nil {
		return nil, err
	}
	if err = ctx.Err(); err == nil && !settings.local {
		err = src.Sync(ctx, path, scope != Node)
	}
	if err != nil {
		return nil, err
	}
	if from := settings.cursor; !from.IsZero() && from.cluster != src.Cluster() {
		return nil, fmt.Errorf("%w: the cursor is from another cluster", ErrHistoryGone)
	}
	sub, err := src.Hub.Subscribe(request)
	if err != nil {
		return nil, err
	}
	return &Watcher{sub: sub, namespace: namespace, cluster: src.Cluster}, nil
}

// Next waits for the next event. If the context ends first, Next returns its
// error and the watcher goes on, having lost nothing. Any other error is final:
// [ErrLagged], [ErrClosed], or the error of an engine that has stopped.
func (w *Watcher) Next(ctx context.Context) (Event, error) {
	for ctx.Err() == nil {
		delivery, ok, err := w.sub.Take()
		if err != nil {
			return Event{}, err
		}
		if ok {
			return w.event(delivery), nil
		}
		select {
		case <-w.sub.Ready():
		case <-ctx.Done():
		}
	}
	return Event{}, ctx.Err()
}

// Events yields what [Watcher.Next] returns, up to and including the first
// error. Leaving the loop neither closes the watcher nor loses an event.
func (w *Watcher) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for {
			event, err := w.Next(ctx)
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}

// Ready returns a channel for use in a select. After a receive from it,
// [Watcher.Next] returns without waiting, unless another goroutine calls it first.
//
//	select {
//	case <-w.Ready():
//		event, err := w.Next(ctx)
//		...
//	case <-ticker.C:
//		...
//	}
func (w *Watcher) Ready() <-chan struct{} { return w.sub.Ready() }

// Cursor returns the place just after the last event that was delivered, even
// within a transaction, and even once the watcher has lagged or been closed.
// While no event is waiting it moves on with the tree, so a quiet watcher's
// cursor stays within reach of the history.
//
// During an [Initial] listing it is the zero Cursor: no history holds the rest.
func (w *Watcher) Cursor() Cursor { return newCursor(w.cluster(), w.sub.Scope(), w.sub.Positions()) }

// Close discards the backlog, and makes [Watcher.Next] return [ErrClosed]. It
// may be called more than once.
func (w *Watcher) Close() { w.sub.Close(ErrClosed) }

var eventTypes = [...]EventType{znode.Created: Created, znode.Changed: Changed, znode.Deleted: Deleted}

func (w *Watcher) event(d hub.Delivery) Event {
	if d.Synced {
		return Event{Type: Synced, Revision: d.Revision}
	}
	return Event{Type: eventTypes[d.Kind], Node: w.namespace.Node(d.Node), Revision: d.Revision, More: d.More}
}
