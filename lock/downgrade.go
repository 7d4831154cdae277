package lock

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/tree"
)

// Downgrade trades a write lock for a read lock, with no writer in between. The
// readers at the front of the queue are admitted. Writers, and the readers behind
// them, wait until the new grant, which has the same token, is released.
//
// The old grant ends as by [Grant.Unlock]: its context is cancelled and its guard
// fails. If Downgrade fails, neither lock is held. But a grant that is not
// exclusive is left as it is, and the error matches [errors.ErrUnsupported].
func (g *Grant) Downgrade(ctx context.Context) (*Grant, error) {
	if g.contender == nil || g.contender.kind != writer {
		return nil, fmt.Errorf("lock: %s is no write lock, so to downgrade it is an %w", g.entry.path, errors.ErrUnsupported)
	}
	s := g.session
	var shared nodeID
	first, err := g.end(ctx, func() error {
		// A new node, since the old one's guard must fail once readers are in.
		path := child(g.contender.path, downgradedName)
		nodes, err := remove(s, g.entry, tree.Create(path, fmt.Appendln(nil, s.Member(), g.token), tree.Ephemeral(s.ID())))
		if err != nil {
			_ = g.release()
			return err
		}
		shared = idOf(nodes[0])
		return nil
	})
	switch {
	case !first && err == nil:
		return nil, ErrReleased
	case err == nil:
		downgraded := newGrant(s, shared, nil)
		downgraded.token = g.token // its node's would be above those of the writers who wait
		return downgraded.keepUnless(ctx, context.Cause(s.Context()))
	case first:
		s.Go(func() {
			if <-g.ended; g.err == nil {
				_, _ = remove(s, shared)
			}
		})
	}
	return nil, err
}
