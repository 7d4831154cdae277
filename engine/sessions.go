package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/engine/internal/shard"
	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/replication"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// NewSession opens a session on this member. The context bounds the opening only.
// By the time that it returns, nothing is left of the sessions that the member
// had before it was restarted.
func (h *Handle) NewSession(ctx context.Context, opts ...session.Option) (*session.Session, error) {
	settings := lease.Settings{TTL: lease.DefaultTTL}
	for _, apply := range opts {
		apply(&settings)
	}
	if h.readOnly {
		return nil, ErrReadOnly
	} else if settings.TTL < lease.MinTTL || settings.TTL > lease.MaxTTL {
		return nil, fmt.Errorf("paddock: a session's TTL must be from %v to %v, not %v", lease.MinTTL, lease.MaxTTL, settings.TTL)
	}
	opened, err := h.member.openSession(ctx, settings, h)
	return (*session.Session)(opened), h.member.explain(ctx, err)
}

func (m *member) openSession(ctx context.Context, settings lease.Settings, store lease.Store) (*lease.Lease, error) {
	// Opening cannot be called off, so do not begin it while it cannot end.
	if err := m.node.AwaitLeader(ctx, replication.Root); err != nil {
		return nil, err
	}
	opened, err := m.state.Keeper.Open(ctx, settings, store)
	if err != nil || m.tidied.Load() {
		return opened, err
	}
	if err := m.sweepMounts(ctx, m.orphans); err != nil {
		_ = opened.Close(ctx)
		return nil, err
	}
	m.tidied.Store(true)
	return opened, nil
}

// A sessionLog commits the keeper's commands. They go ahead of the member's
// other writes, so that no load costs a session its life.
type sessionLog struct{ *member }

func (s sessionLog) commit(command []byte) ([]byte, error) {
	return s.node.ProposeUrgently(context.Background(), replication.Root, command)
}

func (s sessionLog) Open(ttl time.Duration) (tree.SessionID, error) {
	result, err := s.commit(shard.OpenSession(ttl))
	return shard.OpenedSession(result), err
}

func (s sessionLog) Renew() error {
	_, err := s.commit(shard.Renew())
	return err
}

func (s sessionLog) End(ids []tree.SessionID) error {
	_, err := s.commit(shard.EndSessions(ids))
	return err
}

func (s sessionLog) Sweep(ids []tree.SessionID) error {
	return s.sweepMounts(context.Background(), func(mount *znode.Snapshot) []tree.SessionID {
		return slices.DeleteFunc(slices.Clone(ids), func(id tree.SessionID) bool { return !mount.Owns(id) })
	})
}

// sweepMounts deletes, under every mount, the nodes of the sessions that pick
// finds there.
func (m *member) sweepMounts(ctx context.Context, pick func(*znode.Snapshot) []tree.SessionID) error {
	return m.eachMount(func(mount replication.Shard) error {
		if err := m.node.Sync(ctx, mount.ID); err != nil {
			return err
		}
		return m.sweep(ctx, mount.ID, pick)
	})
}

func (m *member) sweep(ctx context.Context, mount replication.ShardID, pick func(*znode.Snapshot) []tree.SessionID) (err error) {
	if snapshot := m.forest().Shard(uint64(mount)); snapshot != nil {
		if ids := pick(snapshot); len(ids) > 0 {
			_, err = m.node.ProposeUrgently(ctx, mount, shard.EndSessions(ids))
		}
	}
	return err
}

// orphans returns the sessions that own nodes under a mount and have ended.
func (m *member) orphans(mount *znode.Snapshot) (ids []tree.SessionID) {
	for id := range mount.Owners() {
		if m.state.Sessions.Ended(id) {
			ids = append(ids, id)
		}
	}
	return ids
}
