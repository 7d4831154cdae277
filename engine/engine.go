package engine

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/paddock/paddock/engine/internal/shard"
	"github.com/paddock/paddock/internal/crew"
	"github.com/paddock/paddock/internal/hub"
	"github.com/paddock/paddock/replication"
	"github.com/paddock/paddock/session"
)

// An Engine is a running member. Its [Handle] has the calls that use the tree;
// its own methods look after the member and the cluster.
type Engine struct {
	Handle
}

// A member is what an Engine and all its handles share.
type member struct {
	node        *replication.Node
	state       *shard.State
	watchSource hub.Source
	clockRate   float64
	crew        crew.Crew
	counters    counters
	updating    pathLocks
	bulky       *semaphore.Weighted

	tidied atomic.Bool // the nodes of its last run's sessions are gone from every mount
	close  func() error
}

// Open starts a member, and returns once its local state is loaded. It never
// waits for peers: calls do that, and [Engine.Status] tells how things stand.
func Open(config Config) (*Engine, error) {
	resolved, err := config.resolve()
	if err != nil {
		return nil, err
	}
	m := &member{state: shard.NewState(), clockRate: resolved.Sandbox.ClockRate, bulky: semaphore.NewWeighted(bulkyRoom)}
	resolved.NewMachine = m.state.NewMachine
	if m.node, err = replication.Open(resolved); err != nil {
		return nil, err
	}
	m.watchSource = hub.Source{Hub: m.state.Hub, Cluster: m.node.Cluster, Sync: m.syncBelow}
	m.close = sync.OnceValue(m.shutDown)
	m.state.Keeper.Start(m.node.Context(), &m.crew, sessionLog{m}, m.node.Name(), m.clockRate)
	m.startJanitors()
	m.crew.Go(func() {
		<-m.node.Context().Done()
		m.state.Hub.Close(m.node.Err())
	})
	return &Engine{Handle{member: m}}, nil
}

// Close ends the member's sessions, hands over whatever it leads, and stops it.
// Calls in progress return, and later ones fail with [ErrClosed]. Afterwards no
// goroutine, port or file lock remains. The member stays part of its cluster.
//
// Without a quorum, Close does not wait for one: the sessions then end at their
// TTL, or when the member next opens. It may be called more than once.
func (e *Engine) Close() error { return e.member.close() }

// farewellTimeout bounds how long a closing member tries to end its sessions.
const farewellTimeout = 2 * time.Second

func (m *member) shutDown() error {
	patience := farewellTimeout
	if !m.node.HasLeader(replication.Root) {
		patience = 0
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_ = m.state.Keeper.Close(ctx, fmt.Errorf("%w: %w", session.ErrExpired, ErrClosed))
	err := m.node.Close()
	m.crew.Disband()
	return err
}

// Done returns a channel that is closed when the member stops, because it was
// closed or because it has failed. By then its sessions and grants are cancelled
// or about to be. After a failure, call Close, mend the cause, and Open again.
func (e *Engine) Done() <-chan struct{} { return e.member.node.Context().Done() }

// Context returns a context that is cancelled, with [Engine.Err] as its cause, when
// the member stops. Run under it whatever cannot go on without the member.
func (e *Engine) Context() context.Context { return e.member.node.Context() }

// Name returns the member's name.
func (e *Engine) Name() string { return e.member.node.Name() }

// Err returns nil while the member runs. Afterwards it returns what all calls
// do: [ErrClosed], or the failure, such as [ErrDiskFailed] or [ErrRemoved].
func (e *Engine) Err() error { return e.member.node.Err() }
