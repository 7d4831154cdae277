package engine

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/session"
)

// Promote makes an observer a voter, and returns once it votes in every shard. It
// fails with [ErrNotCaughtUp] unless the observer is running and has caught up.
func (e *Engine) Promote(ctx context.Context, name string) error {
	return e.member.explain(ctx, e.member.node.Promote(ctx, tidy(name)))
}

// Remove takes a member, running or not, out of the cluster. It fails with
// [ErrQuorum] if the remaining voters that are live would be no majority.
//
// The member stops with [ErrRemoved], and its sessions end at their TTL. Opened
// again, one that is in its own Peers is refused until its directory is emptied,
// and any other joins as a new observer.
func (e *Engine) Remove(ctx context.Context, name string) error {
	return e.member.explain(ctx, e.member.node.Remove(ctx, tidy(name)))
}

// Leave ends this member's sessions, removes it from the cluster, and closes it.
// If [Engine.Remove] would refuse, Leave does nothing and the member carries on.
func (e *Engine) Leave(ctx context.Context) error {
	m := e.member
	err := m.node.CheckRemoval(ctx, m.node.Name())
	if err != nil {
		return m.explain(ctx, err)
	}
	if err = m.state.Keeper.Close(ctx, fmt.Errorf("%w: %w", session.ErrExpired, ErrRemoved)); err == nil {
		err = m.node.Remove(ctx, m.node.Name())
	}
	err = m.explain(ctx, err)
	if closeErr := e.Close(); err == nil {
		return closeErr
	}
	return err
}

// MoveLeader makes a voter the leader of the root shard. The leaders of mounts
// spread over the voters by themselves.
func (e *Engine) MoveLeader(ctx context.Context, name string) error {
	return e.member.explain(ctx, e.member.node.MoveLeader(ctx, tidy(name)))
}
