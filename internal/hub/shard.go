package hub

import (
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
)

// A shard is what the hub knows of one Raft group.
type shard struct {
	id       uint64
	root     string
	birth    tree.Revision // all of its changes are above this
	revision tree.Revision
	sealed   bool // it has published its last change
	history  history
	attached bool // the forest leads to it
	dropped  bool // if sealed, it is kept until its stub goes, to show that it was
}

func (s *shard) advance(to *znode.Snapshot) { s.revision, s.sealed = to.Revision(), to.Sealed() }

func (h *Hub) shard(id uint64) *shard {
	for _, s := range h.shards {
		if s.id == id {
			return s
		}
	}
	return nil
}

// owner returns the deepest attached shard at or above path, if there is one.
func (h *Hub) owner(path string) *shard {
	for _, s := range slices.Backward(h.shards) {
		if s.attached && znode.Within(path, s.root) {
			return s
		}
	}
	return nil
}

// load installs a state whose changes were never published.
func (h *Hub) load(id uint64, s *znode.Snapshot) {
	before := h.Forest()
	after := before.With(id, s)
	h.forest.Store(after)

	sh := h.shard(id)
	if sh == nil {
		sh = h.add(id, s)
	}
	if s.Revision() != sh.revision {
		for sub := range h.index.all {
			// A scope inside a lasting mount owes nothing to the shards above.
			owner := after.Locate(sub.scope.Path)
			sheltered := znode.Within(sub.scope.Path, sh.root) && owner != id && owner == before.Locate(sub.scope.Path)
			if sub.scope.overlaps(sh.root) && !sheltered {
				h.lag(sub, errSkipped)
			}
		}
		sh.history = history{floor: s.Revision()}
	}
	sh.advance(s)
	h.reattach()
}

// add starts to track a shard, as it was at its birth.
func (h *Hub) add(id uint64, s *znode.Snapshot) *shard {
	birth := s.Record(s.Root()).Created()
	sh := &shard{id: id, root: s.Root(), birth: birth, revision: birth, history: history{floor: birth}}
	if id == znode.RootShard {
		sh.history.floor-- // no event tells of its birth, as a stub's does of the others'
	}
	h.shards = append(h.shards, sh)
	slices.SortFunc(h.shards, func(a, b *shard) int { return strings.Compare(a.root, b.root) })
	return sh
}

func (h *Hub) drop(id uint64) {
	sh := h.shard(id)
	if sh == nil {
		return
	}
	h.forest.Store(h.Forest().With(id, nil))
	if sh.attached && !sh.sealed {
		h.lagOverlapping(sh.root)
	}
	sh.dropped = true
	h.reattach()
}

func (h *Hub) lagOverlapping(root string) {
	for sub := range h.index.all {
		if sub.scope.overlaps(root) {
			h.lag(sub, errSkipped)
		}
	}
}
