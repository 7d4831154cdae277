package hub

import (
	"slices"

	"github.com/paddock/paddock/internal/znode"
)

// Shards apply independently, so a mounted shard may come and go before or after
// its stub in the parent does. Readers see its nodes only while the stub is there.

// reattach follows a change to the set of shards or of stubs.
func (h *Hub) reattach() {
	forest := h.Forest()
	h.shards = slices.DeleteFunc(h.shards, func(s *shard) bool {
		s.attached = forest.Locate(s.root) == s.id
		return s.dropped && (!s.attached || !s.sealed)
	})
}

// lagMountRaces lags the subscriptions that would otherwise miss changes because
// a shard is out of step with its stub. It reports whether a stub came or went.
func (h *Hub) lagMountRaces(sh *shard, changes []znode.Change) (remounted bool) {
	if !sh.attached && len(changes) > 0 {
		h.lagOverlapping(sh.root)
	}
	for _, c := range changes {
		if !c.Record.IsStub() {
			continue
		}
		remounted = true
		child := h.mountedAt(c.Record)
		ranAhead := c.Kind == znode.Created && child != nil && child.revision != child.birth
		fellBehind := c.Kind == znode.Deleted && (child == nil || !child.sealed)
		if ranAhead || fellBehind {
			h.lagOverlapping(c.Record.Path)
		}
	}
	return remounted
}

// mountedAt returns the shard that a stub stands for, if it is known.
func (h *Hub) mountedAt(stub *znode.Record) *shard {
	for _, s := range h.shards {
		if s.root == stub.Path && s.birth == stub.Created() {
			return s
		}
	}
	return nil
}
