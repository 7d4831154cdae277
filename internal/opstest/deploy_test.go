package opstest

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/testkit"
)

func TestRollingRestartFailsNoCallAndEndsNoSessionOfTheOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	j := s.found()
	observer := open(t, s.observer("o"))
	for turn := range 6 {
		restarted := turn % 3
		var held []tenant
		var stops []func() error
		for _, other := range []*engine.Engine{s.engines[(turn+1)%3], s.engines[(turn+2)%3], observer} {
			held, stops = append(held, newTenant(t, other)), append(stops, j.keepWriting(t, other))
		}
		if turn >= 3 {
			moveLeader(t, observer, s.configs[restarted].Name)
		}
		own := newTenant(t, s.engines[restarted])
		s.stop(restarted)
		own.awaitGone(t, observer)
		j.awaitMore(t, 20)
		s.restart(restarted)
		for i, stop := range stops {
			testkit.OK(t, stop())
			held[i].checkAlive(t, s.engines[restarted])
		}
	}
	j.check(t, s.engines...)
}

func TestClusterComesBackAtNewAddresses(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	j := s.found()
	config := s.observer("o")
	observer := open(t, config)
	j.check(t, observer)
	testkit.OK(t, observer.Close())
	s.stopAll()
	for name := range config.Peers { // which all share
		config.Peers[name] = testkit.FreeAddr(t)
	}
	config.Addr = testkit.FreeAddr(t)
	s.startAll()
	j.resume(t, append(s.engines, open(t, config))...)
	testkit.Eventually(t, "Status has the new addresses", func() bool {
		return memberSeenBy(s.engines[0], "o").Addr == config.Addr && memberSeenBy(s.engines[0], "b").Addr == s.addr(1)
	})
}

func TestClusterComesBackWhenNamesResolveAnewAndOneLate(t *testing.T) {
	t.Parallel()
	var names sync.Map
	resolving := &sandbox.Sandbox{Dial: func(ctx context.Context, addr string) (net.Conn, error) {
		if listens, known := names.Load(addr); known {
			return new(net.Dialer).DialContext(ctx, "tcp", listens.(string))
		}
		return nil, &net.DNSError{Err: "no such host", Name: addr, IsNotFound: true}
	}}
	s := newSite(t, 3)
	reschedule := func(config *engine.Config) {
		config.Peers[config.Name], config.Listen, config.Sandbox = config.Name+".invalid:7400", testkit.FreeAddr(t), resolving
	}
	publish := func(config *engine.Config) { names.Store(config.Peers[config.Name], config.Listen) }
	s.configure(reschedule)
	s.configure(publish)
	j := s.found()

	s.stopAll()
	names.Clear()
	s.configure(reschedule)
	s.startAll()
	awaitProblem(t, s.engines[0], "no quorum", "no such host")
	publish(&s.configs[0])
	publish(&s.configs[1])
	j.resume(t, s.engines[:2]...)
	publish(&s.configs[2])
	s.stop(0)
	j.resume(t, s.engines[1:]...)
}

func TestClusterOverIPv6(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 loopback:", err)
	}
	testkit.OK(t, probe.Close())
	s := newSite(t, 3)
	s.configure(func(config *engine.Config) {
		_, port, _ := net.SplitHostPort(config.Peers[config.Name])
		config.Peers[config.Name] = net.JoinHostPort("::1", port)
	})
	j := s.found()
	s.restart(0)
	j.resume(t, s.engines...)
}

func TestStatusSaysWhatAMemberWaitsFor(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	observer := open(t, s.observer("o"))
	awaitProblem(t, observer, "waiting for a voter to admit this observer", "connection refused")
	awaitProblem(t, s.start(0), "waiting for founders b, c")
	s.start(1)
	awaitProblem(t, s.engines[0], "waiting for founders c", s.addr(2))
	if err := s.engines[0].Sync(briefly(t)); err == nil || !strings.Contains(err.Error(), "waiting for founders c") {
		t.Fatalf("a call that ran out of time says: %v", err)
	}

	mistaken := s.configs[2]
	mistaken.Peers = map[string]string{"a": s.addr(0), "c": s.addr(2)}
	eng := open(t, mistaken)
	awaitProblem(t, s.engines[0], "the founders disagree")
	testkit.OK(t, eng.Close())
	mistaken.Peers = map[string]string{"a": s.addr(1), "b": s.addr(0), "c": s.addr(2)}
	eng = open(t, mistaken)
	awaitProblem(t, eng, "c dialed a and reached b", "Config.Peers")
	testkit.OK(t, eng.Close())

	s.start(2)
	for _, eng := range append(s.engines, observer) {
		testkit.Eventually(t, "all is well", func() bool {
			status := eng.Status()
			return status.Ready && status.Problem == "" && status.Leader != ""
		})
	}
	s.stop(1)
	s.stop(2)
	awaitProblem(t, s.engines[0], "no quorum without voters b, c", "engine.Recover")
	awaitProblem(t, s.engines[1], "stopped", "closed")
}

// An observer never times a leader out, so it must notice in some other way.
func TestObserverIsNotReadyWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := enginetest.NewCluster(t, 3) // with no mount, whose leader might be among the dead
	observer, leader := c.Engine(c.AddObserver()), c.Leader()
	c.Crash((leader+1)%3, (leader+2)%3)
	awaitProblem(t, observer, "no quorum")
}

func TestCloseRacesEveryCallThatReachesRaft(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	c.AddObserver()
	ctx := testkit.Context(t)
	for round := range 12 {
		eng := c.Engine(round % c.Len())
		calls := []func() error{
			func() error { return j.write(ctx, eng, smallWrite) },
			func() error { return eng.Sync(ctx) },
			func() error { return eng.Backup(ctx, io.Discard) },
			func() error { return cmp.Or(eng.Mount(ctx, "/brief"), eng.Unmount(ctx, "/brief")) },
			func() error { return eng.MoveLeader(ctx, c.Name(rand.N(3))) },
			func() error { return eng.Promote(ctx, "m0") },
			func() error { return eng.Remove(ctx, "nobody") },
		}
		outcomes := make(chan error, len(calls)+1)
		for _, call := range calls {
			go func() {
				for eng.Err() == nil {
					_ = call()
				}
				outcomes <- call()
			}()
		}
		j.awaitMore(t, 5)
		go func() { outcomes <- cmp.Or(eng.Close(), eng.Err()) }()
		testkit.OK(t, eng.Close())
		for range cap(outcomes) {
			testkit.Is(t, testkit.Receive(t, "a call to return", outcomes), engine.ErrClosed)
		}
		c.Restart(round % c.Len())
	}
	j.resume(t, c.Engines()...)
}
