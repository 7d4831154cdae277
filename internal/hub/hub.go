// Package hub is where a member's shards meet its readers. It holds the current
// forest, keeps a short history of each shard, and queues changes for the
// subscriptions behind package watch.
package hub

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/znode"
)

// The errors that package watch exports and documents.
var (
	ErrLagged      = errors.New("watch: lagged")
	ErrHistoryGone = fmt.Errorf("%w: history is gone", ErrLagged)
)

var (
	errBacklogFull = fmt.Errorf("%w: the watcher's backlog is full", ErrLagged)
	errSkipped     = fmt.Errorf("%w: this member caught up without seeing each change", ErrLagged)
)

// A Source is all that opening a watcher takes from an engine.
type Source struct {
	Hub *Hub
	// Prefix is the namespace that the watcher's paths are in, or "" for none.
	Prefix string
	// Cluster names the history that revisions count in; 0 until that is known.
	Cluster func() uint64
	// Sync is a linearizable barrier for the shard of an absolute path and, if
	// subtree is set, for those below it.
	Sync func(ctx context.Context, path string, subtree bool) error
}

// A Hub publishes the state and the changes of one member's shards. It is safe
// for concurrent use.
type Hub struct {
	forest atomic.Pointer[znode.Forest] // stored under mu

	// mu makes one step of swapping the forest and queueing the changes, so each
	// change is either in the forest that a subscription starts from or in its
	// backlog. It is taken before any Subscription.mu.
	mu     sync.Mutex
	shards []*shard // by root, so parents come first
	index  index
	closed error
}

// New returns a Hub whose tree has only an empty "/".
func New() *Hub {
	h := new(Hub)
	h.forest.Store(znode.NewForest())
	h.load(znode.RootShard, h.Forest().Shard(znode.RootShard))
	return h
}

// Forest returns the latest state. It takes no lock.
func (h *Hub) Forest() *znode.Forest { return h.forest.Load() }

// Publish makes s a shard's state, and then queues the changes that led to it,
// which are whole transactions. It never waits for a reader, and does not keep
// the slice. A mounted shard's first state must come through Reset.
func (h *Hub) Publish(id uint64, s *znode.Snapshot, changes []znode.Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	sh := h.shard(id)
	if sh == nil {
		h.load(id, s)
		return
	}
	h.forest.Store(h.Forest().With(id, s))

	// A subscription that lags takes its position from h.shards, so they must
	// not advance until all subscriptions have been dealt with.
	remounted := h.lagMountRaces(sh, changes)
	h.dispatch(id, changes)

	sh.advance(s)
	sh.history.add(changes)
	h.trimHistories()
	if remounted {
		h.reattach()
	}
}

func (h *Hub) dispatch(id uint64, changes []znode.Change) {
	if h.index.len == 0 {
		return
	}
	for topic, batch := range h.index.match(id, changes) {
		for sub := range topic.all {
			if !sub.offer(batch) {
				h.lag(sub, errBacklogFull)
			}
		}
	}
}

// Reset makes s a shard's state without the changes that led to it; nil drops
// the shard. Subscriptions that may have missed a change end with ErrLagged.
//
// An unmount lags nobody if the shard's sealed state is published before the
// shard is dropped or its stub deleted. Emptiness would not do: nodes may have
// come and gone since.
func (h *Hub) Reset(id uint64, s *znode.Snapshot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s == nil {
		h.drop(id)
	} else {
		h.load(id, s)
	}
}

// Close ends every subscription with cause, at once, and refuses new ones.
func (h *Hub) Close(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed != nil {
		return
	}
	h.closed = cause
	for sub := range h.index.all {
		h.abort(sub, cause)
	}
}

// Watchers returns the number of subscriptions that are still being fed.
func (h *Hub) Watchers() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.index.len
}
