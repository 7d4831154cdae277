package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/paddock/paddock/engine/internal/shard"
	"github.com/paddock/paddock/tree"
)

// Update replaces a node's data with what change makes of it, atomically, and
// returns the node. If there is no node, change is given nil and false, and the
// node is created with its missing ancestors. If change fails, nothing is written
// and its error is returned.
//
// change runs again whenever another member's write came first, so it should
// have no other effect. Updates of one path take turns, among members and
// within one, and so change must not update that path itself.
func (h *Handle) Update(ctx context.Context, path string, change func(data []byte, exists bool) ([]byte, error)) (tree.Node, error) {
	absolute, err := h.namespace.Path(path)
	if err != nil {
		return tree.Node{}, err
	}
	unlock, err := h.member.updating.lock(ctx, absolute)
	if err != nil {
		return tree.Node{}, h.member.explain(ctx, err)
	}
	defer unlock()
	for {
		h.member.state.Turns.Await(ctx, absolute, h.member.node.ID())
		// The local view is nearly always right, and the write checks that it was.
		old, err := h.View().Get(path)
		exists := err == nil
		data, refusal := change(old.Data, exists)
		if refusal != nil {
			// A refusal has no write to check it.
			view, err := h.latest(ctx, path)
			if err != nil {
				return tree.Node{}, err
			}
			if now, _ := view.Get(path); now.Modified == old.Modified {
				return tree.Node{}, refusal
			}
			continue
		}
		ops := []tree.Op{tree.Create(path, data, tree.Parents())}
		if exists {
			ops = []tree.Op{tree.CheckCreated(path, old.Created), tree.Set(path, data, old.Version)}
		}
		nodes, err := h.write(ctx, shard.AppendUpdate, ops)
		if err == nil {
			return nodes[len(nodes)-1], nil
		} else if !lostRace(err) {
			return tree.Node{}, err
		}
	}
}

func lostRace(err error) bool {
	failed, ok := errors.AsType[*tree.OpError](err)
	return ok && (errors.Is(failed, tree.ErrBadVersion) || errors.Is(failed, tree.ErrFenced) || errors.Is(failed, tree.ErrNodeExists))
}

// pathLocks has a fair lock for each path that is in use. Without it, n callers
// would each lose to the others, in n squared writes.
type pathLocks struct {
	mu    sync.Mutex
	locks map[string]*pathLock
}

type pathLock struct {
	turn  chan struct{}
	users int
}

func (p *pathLocks) lock(ctx context.Context, path string) (unlock func(), err error) {
	p.mu.Lock()
	if p.locks == nil {
		p.locks = map[string]*pathLock{}
	}
	l := p.locks[path]
	if l == nil {
		l = &pathLock{turn: make(chan struct{}, 1)}
		p.locks[path] = l
	}
	l.users++
	p.mu.Unlock()
	leave := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(p.locks, path)
		}
	}
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
