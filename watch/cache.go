package watch

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/paddock/paddock/tree"
)

// A Source opens watchers. An engine, a namespace handle and a session's store
// are all Sources.
type Source interface {
	Watch(ctx context.Context, path string, scope Scope, opts ...Option) (*Watcher, error)
}

// A Cache is a copy of the nodes in a scope that keeps itself up to date. It
// shows whole transactions only. When its watcher lags it loads the scope anew,
// and treats the difference as one transaction. It is safe for concurrent use.
//
// A cached node is as its last event left it, so the fields that describe its
// children are stale; ask [Cache.Children]. Returned data is the caller's own.
type Cache struct {
	source   Source
	path     string
	scope    Scope
	onChange func([]Event)

	stop context.CancelCauseFunc
	done chan struct{}
	err  error // set before done is closed

	mu    sync.RWMutex
	nodes nodeSet
}

// A CacheOption adjusts a [Cache].
type CacheOption func(*Cache)

// OnChange has f called with each transaction's events once the cache shows
// them. The first call, made before [NewCache] returns, has a [Created] for each
// node that exists, if any does. After a lag, f gets the difference, deletions
// first: a node that was replaced by a namesake is [Deleted] and then [Created].
//
// Calls come one at a time, and the cache stands still during each. The events
// are f's own. It may read the cache, but must not close it.
func OnChange(f func(events []Event)) CacheOption {
	return func(c *Cache) { c.onChange = f }
}

// NewCache loads the nodes in a scope, and follows them until the cache or the
// engine is closed. The context bounds the loading only.
func NewCache(ctx context.Context, source Source, path string, scope Scope, opts ...CacheOption) (*Cache, error) {
	c := &Cache{source: source, path: path, scope: scope, done: make(chan struct{}), nodes: newNodeSet()}
	for _, opt := range opts {
		opt(c)
	}
	w, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	ctx, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	go c.run(ctx, w)
	return c, nil
}

// Get returns the node at path, and whether the cache holds one.
func (c *Cache) Get(path string) (tree.Node, bool) {
	c.mu.RLock()
	node, ok := c.nodes.get(path)
	c.mu.RUnlock()
	return cloneNode(node), ok
}

// Children returns the cached children of path, sorted by name.
func (c *Cache) Children(path string) []tree.Node {
	var children []tree.Node
	for node := range c.snapshot().children(path) {
		children = append(children, cloneNode(node))
	}
	return children
}

// All yields the cached nodes, parents before their children, as they were when
// the loop began. The cache does not wait for the loop.
func (c *Cache) All() iter.Seq[tree.Node] {
	return func(yield func(tree.Node) bool) {
		for node := range c.snapshot().all {
			if !yield(cloneNode(node)) {
				return
			}
		}
	}
}

// Len returns the number of cached nodes.
func (c *Cache) Len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.nodes.len()
}

// Done returns a channel that is closed when the cache stops following the
// tree. Its last contents stay readable.
func (c *Cache) Done() <-chan struct{} { return c.done }

// Err returns nil while the cache follows the tree, and then why it stopped:
// [ErrClosed], or the engine's error.
func (c *Cache) Err() error {
	select {
	case <-c.done:
		return c.err
	default:
		return nil
	}
}

// Close stops the cache, and waits for an [OnChange] call that is under way.
// It may be called more than once.
func (c *Cache) Close() {
	c.stop(ErrClosed)
	<-c.done
}

func (c *Cache) snapshot() nodeSet {
	c.mu.Lock() // a clone marks the original as shared
	defer c.mu.Unlock()
	return c.nodes.clone()
}

func (c *Cache) run(ctx context.Context, w *Watcher) {
	defer close(c.done)
	for c.err == nil {
		if c.err = c.follow(ctx, w); errors.Is(c.err, ErrLagged) {
			w, c.err = c.load(ctx)
		}
	}
	if ctx.Err() != nil {
		c.err = context.Cause(ctx)
	}
}

// load replaces the contents with the present state, and returns the watcher
// that goes on from there.
func (c *Cache) load(ctx context.Context) (*Watcher, error) {
	w, err := c.source.Watch(ctx, c.path, c.scope, Initial())
	if err != nil {
		return nil, err
	}
	fresh := newNodeSet()
	for {
		event, err := w.Next(ctx)
		if err != nil {
			w.Close()
			return nil, err
		}
		if event.Type == Synced {
			c.commit(c.snapshot().diff(fresh, event.Revision))
			return w, nil
		}
		fresh.apply(event)
	}
}

// follow applies w's transactions until it fails, and closes it.
func (c *Cache) follow(ctx context.Context, w *Watcher) error {
	defer w.Close()
	var txn []Event
	for {
		event, err := w.Next(ctx)
		if err != nil {
			return err
		}
		if txn = append(txn, event); !event.More {
			c.commit(txn)
			txn = nil
		}
	}
}

func (c *Cache) commit(txn []Event) {
	c.mu.Lock()
	for _, event := range txn {
		c.nodes.apply(event)
	}
	c.mu.Unlock()
	if c.onChange == nil || len(txn) == 0 {
		return
	}
	for i := range txn {
		txn[i].Node = cloneNode(txn[i].Node)
	}
	c.onChange(txn)
}

func cloneNode(node tree.Node) tree.Node {
	node.Data = bytes.Clone(node.Data)
	return node
}
