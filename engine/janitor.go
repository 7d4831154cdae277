package engine

import (
	"context"
	"time"

	"github.com/paddock/paddock/engine/internal/shard"
	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/replication"
)

// Janitors do a leader's chores. Each works from the state that it finds, with
// commands that are harmless when late or repeated, so it does not matter who
// led before, or that two members believe that they lead.

const (
	idle = time.Hour
	// choreTimeout keeps a shard without a quorum from holding up the others.
	choreTimeout = 2 * time.Second
)

// A chore returns how long it can wait before it must run again.
type chore func(ctx context.Context) time.Duration

func (m *member) startJanitors() {
	m.startJanitor(m.state.SessionOpened, m.expireSessions)
	m.startJanitor(m.state.SessionEnded, m.sweepOrphans)
	m.startJanitor(m.state.NodeTimed, m.expireNodes)
	m.startJanitor(m.state.MountChanged, m.finishMounts)
}

// startJanitor also runs the chore when the bell rings, and when leaders change.
func (m *member) startJanitor(bell notify.Bell, run chore) {
	running := m.node.Context()
	m.crew.Go(func() {
		for running.Err() == nil {
			changed := m.node.Changed()
			ctx, cancel := context.WithTimeout(running, choreTimeout)
			wait := run(ctx)
			cancel()
			select {
			case <-time.After(wait):
			case <-bell:
			case <-changed:
			case <-running.Done():
			}
		}
	})
}

// retryAfter is how long a chore waits, given how it went.
func retryAfter(err error) time.Duration {
	if err != nil {
		return 100 * time.Millisecond
	}
	return idle
}

func (m *member) expireSessions(ctx context.Context) time.Duration {
	if !m.node.Leads(replication.Root) {
		return idle
	}
	lapses, next := m.state.Sessions.Lapses(m.clockRate)
	for _, lapse := range lapses {
		if _, err := m.node.ProposeUrgently(ctx, replication.Root, shard.Lapse(lapse)); err != nil {
			return retryAfter(err)
		}
		next = 0
	}
	return next
}

func (m *member) sweepOrphans(ctx context.Context) time.Duration {
	start := time.Now()
	err := m.eachMount(func(mount replication.Shard) error {
		if !m.node.Leads(mount.ID) {
			return nil
		}
		return m.sweep(ctx, mount.ID, m.orphans)
	})
	// A search costs by the number of owners, so with many it rests in between.
	backoff.Sleep(ctx, min(4*time.Since(start), 200*time.Millisecond), nil)
	return retryAfter(err)
}

func (m *member) expireNodes(ctx context.Context) time.Duration {
	wait := idle
	for _, s := range m.node.Shards() {
		if !m.node.Leads(s.ID) {
			continue
		}
		command, next := m.state.ExpireNodes(s.ID)
		if command != nil {
			if _, err := m.node.Propose(ctx, s.ID, command); err != nil {
				next = retryAfter(err)
			}
		}
		wait = min(wait, next)
	}
	return wait
}
