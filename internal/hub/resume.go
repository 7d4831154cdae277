package hub

import (
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
)

// A Position is how far a scope has been followed in one shard: through
// Revision, and Taken of the scope's changes into the revision after it.
type Position struct {
	Shard    uint64
	Revision tree.Revision
	Taken    int
}

// Positions is how far a scope has been followed, with one Position for each
// shard that held part of it. A shard mounted since is followed from its birth.
type Positions []Position

func (ps Positions) find(shard uint64) *Position {
	for i := range ps {
		if ps[i].Shard == shard {
			return &ps[i]
		}
	}
	return nil
}

// set adds p, or replaces its shard's position.
func (ps Positions) set(p Position) Positions {
	if old := ps.find(p.Shard); old != nil {
		*old = p
		return ps
	}
	return append(ps, p)
}

// present returns the positions of a reader that has seen all of scope so far.
func (h *Hub) present(scope Scope) Positions {
	var ps Positions
	owner := h.owner(scope.Path)
	for _, s := range h.shards {
		if s == owner || s.attached && scope.contains(s.root) {
			ps = append(ps, Position{Shard: s.id, Revision: s.revision})
		}
	}
	return ps
}

// atRevision returns the positions that a bare revision stands for.
func (h *Hub) atRevision(scope Scope, rev tree.Revision) (Positions, error) {
	ps := h.present(scope)
	if len(ps) > 1 {
		return nil, fmt.Errorf("watch: the scope spans %d shards, which no one revision describes; resume from a Cursor", len(ps))
	}
	for i := range ps {
		ps[i].Revision = rev
	}
	return ps, nil
}

// replay queues all that sub's scope has seen since sub.from, parents' first.
func (h *Hub) replay(sub *Subscription) error {
	top, err := h.topShard(sub.from)
	if err != nil {
		return err
	}
	for _, s := range h.shards {
		if !s.attached || !znode.Within(s.root, top.root) || !sub.scope.overlaps(s.root) {
			continue
		}
		since := s.birth
		if p := sub.from.find(s.id); p != nil {
			since = p.Revision
		}
		missed, err := h.missed(s, sub.scope, since)
		if err != nil {
			return err
		}
		sub.offer(missed)
	}
	return nil
}

// topShard returns the shard of ps that is above the others. So long as it is
// mounted, those further up have no say in the scope.
func (h *Hub) topShard(ps Positions) (*shard, error) {
	if len(ps) == 0 {
		return nil, fmt.Errorf("%w: the cursor has no position", ErrHistoryGone)
	}
	for _, p := range ps {
		if s := h.shard(p.Shard); s == nil || !s.attached {
			return nil, fmt.Errorf("%w: shard %d is not mounted", ErrHistoryGone, p.Shard)
		}
	}
	return h.shards[slices.IndexFunc(h.shards, func(s *shard) bool { return ps.find(s.id) != nil })], nil
}

// missed returns the changes to scope in s above since. The batch weighs
// nothing: the history's bound has paid for it.
func (h *Hub) missed(s *shard, scope Scope, since tree.Revision) (*batch, error) {
	if since < s.history.floor {
		return nil, fmt.Errorf("%w: cannot resume after revision %d, only after %d or later",
			ErrHistoryGone, since, s.history.floor)
	}
	missed := &batch{shard: s.id}
	for c := range s.history.after(since) {
		if c.Kind == znode.Deleted && c.Record.IsStub() && scope.overlaps(c.Record.Path) {
			return nil, fmt.Errorf("%w: a shard was unmounted at revision %d", ErrHistoryGone, c.Revision)
		}
		if scope.contains(c.Record.Path) {
			missed.changes = append(missed.changes, c)
		}
	}
	return missed, nil
}
