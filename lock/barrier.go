package lock

import (
	"context"
	"errors"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A Barrier holds back its waiters for as long as a node exists. The node is
// persistent, so a barrier stays up if whoever raised it dies. Any node will do:
// an ephemeral one makes a barrier that falls with its session.
//
// It is safe for concurrent use.
type Barrier struct{ queue queue }

// NewBarrier returns the barrier at path.
func NewBarrier(s *session.Session, path string) *Barrier { return &Barrier{queue{s, path}} }

// Raise puts the barrier up, unless it is up already.
func (b *Barrier) Raise(ctx context.Context) error {
	return b.write(ctx, tree.Create(b.queue.path, nil, tree.ContainerParents()), tree.ErrNodeExists)
}

// Lower takes the barrier down, if it is up, and so frees all its waiters.
func (b *Barrier) Lower(ctx context.Context) error {
	return b.write(ctx, tree.Delete(b.queue.path, tree.AnyVersion), tree.ErrNoNode)
}

func (b *Barrier) write(ctx context.Context, op tree.Op, needless error) error {
	if _, err := b.queue.session.Store().Multi(ctx, op); !errors.Is(err, needless) {
		return err
	}
	return nil
}

// Wait returns once the barrier has been down at some moment since the call, even
// if it is up again by then. It fails if ctx or the session ends.
func (b *Barrier) Wait(ctx context.Context) error {
	q := b.queue
	if err := q.catchUp(ctx); err != nil {
		return err
	}
	node, _ := q.session.Store().View().Get(q.path)
	return awaitDeletion(ctx, q.session, nodeID{q.path, node.Created})
}

func awaitDeletion(ctx context.Context, s *session.Session, id nodeID) error {
	return await(ctx, s, nodeID{}, func(view tree.View) (cue, error) {
		if id.in(view) {
			return changeOf(id.path, watch.Node), nil
		}
		return cue{}, nil
	})
}
