package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/paddock/paddock/bench/internal/load"
)

func keysIn(dir string, count int) load.Keys {
	return load.Keys{Dirs: []string{dir}, Count: count, Size: 100}
}

var (
	usualKeys = keysIn("/keys", 10_000)

	writes     = load.Request{Job: "write", Keys: usualKeys, Callers: 256}
	reads      = load.Request{Job: "read", Keys: usualKeys, Callers: 256}
	localReads = load.Request{Job: "local-read", Keys: usualKeys, Callers: 256}
	locks      = load.Request{Job: "lock", Callers: 64, N: 64}
	handOvers  = load.Request{Job: "lock", Callers: 16, N: 1}
	fanOut     = load.Request{Job: "fan-out", Keys: usualKeys, N: 1000}
	oneWrite   = load.Request{Job: "write", Keys: usualKeys, Callers: 1}
	oneLock    = load.Request{Job: "lock", Callers: 1, N: 1}
)

// A placement says on which members a load runs.
type placement struct {
	id, words string
	pick      func(*cluster, roles) []*member
}

var (
	onLeader   = placement{"leader", "", func(_ *cluster, r roles) []*member { return []*member{r.leader} }}
	onFollower = placement{"follower", aside + "on a follower", func(_ *cluster, r roles) []*member { return []*member{r.follower} }}
	onObserver = placement{"observer", aside + "on an observer", func(c *cluster, _ roles) []*member { return c.members[3:] }}
	onAll      = placement{"spread", aside + "spread over the members", func(c *cluster, _ roles) []*member { return c.members }}
)

// aside parts a row's name from what makes it a variant. The chart leaves those out.
const aside = "; "

// A summary makes a figure of a tally.
type summary func(load.Tally, string) load.Figure

var rate, median summary = load.Tally.Rate, load.Tally.Median

func (b *bench) comparedWorkloads() []workload {
	anywhere := []placement{onLeader, onFollower, onObserver}
	var workloads []workload
	for _, row := range []struct {
		id, name   string
		request    load.Request
		summary    summary
		placements []placement
	}{
		{"writes", "Writes, 256 callers", writes, rate, anywhere},
		{"reads", "Linearizable reads, 256 callers", reads, rate, anywhere},
		{"local-reads", "Local reads, 256 callers", localReads, rate, []placement{onLeader}},
		{"locks", "Lock and unlock, 64 sessions on 64 locks", locks, rate, anywhere},
		{"hand-overs", "Hand-overs, 16 sessions on one lock", handOvers, rate, []placement{onLeader, onAll}},
		{"fan-out", "One write reaching 1,000 watchers, p50", fanOut, median, anywhere},
		{"one-write", "One caller's write, p50", oneWrite, median, anywhere},
		{"one-lock", "One caller's lock and unlock, p50", oneLock, median, anywhere},
	} {
		for _, place := range row.placements {
			workloads = append(workloads, workload{
				id:       row.id + "/" + place.id,
				run:      b.timed(row.name+place.words, row.request, row.summary, place),
				observer: place.id == onObserver.id,
			})
		}
	}
	// These come last, since a server that they restart has a cold JIT compiler.
	return append(workloads,
		workload{id: "elections", run: b.needlessElections},
		workload{id: "fail-over/kill", run: failOver("Leader killed, until the next write", func(p *process) error { p.kill(); return nil })},
		workload{id: "fail-over/stop", run: failOver("Leader frozen (SIGSTOP), until the next write", (*process).freeze)},
		workload{id: "memory", run: b.memory, afresh: true},
	)
}

// timed runs a load for -duration.
func (b *bench) timed(name string, request load.Request, summarize summary, place placement) measurement {
	return func(ctx context.Context, c *cluster) ([]load.Figure, error) {
		roles, err := c.roles(ctx)
		if err != nil {
			return nil, err
		}
		request.Path, request.Duration, request.Connections = c.newPath(), b.duration, c.connections[request.Job]
		tally, err := share(ctx, place.pick(c, roles), request)
		return []load.Figure{summarize(tally, name)}, err
	}
}

// needlessElections counts the terms that pass while every member takes writes,
// and the driver spins on every core besides.
func (b *bench) needlessElections(ctx context.Context, c *cluster) ([]load.Figure, error) {
	before, err := c.roles(ctx)
	if err != nil {
		return nil, err
	}
	spinning, stop := context.WithCancel(ctx)
	var spinners sync.WaitGroup
	for range runtime.NumCPU() {
		spinners.Go(func() {
			for spinning.Err() == nil { //nolint:revive // burning the core is the point
			}
		})
	}
	request := writes
	request.Duration = 3 * b.duration
	_, failed := share(ctx, c.members, request)
	stop()
	spinners.Wait()

	after, err := c.roles(ctx)
	if after.term == before.term {
		err = errors.Join(err, failed) // only an election excuses a failed write
	}
	return []load.Figure{{Name: "Needless elections, all cores saturated", Unit: load.Events, Value: float64(after.term - before.term)}}, err
}

// failOver strikes the leader, times a follower's next write, and then restarts
// the victim.
func failOver(name string, strike func(*process) error) measurement {
	return func(ctx context.Context, c *cluster) ([]load.Figure, error) {
		roles, err := c.roles(ctx)
		if err != nil {
			return nil, err
		}
		// A write on each member shows that the last victim is back in the quorum.
		if _, err := share(ctx, c.members, load.Request{Job: "write", Keys: usualKeys, Callers: len(c.members)}); err != nil {
			return nil, err
		}
		struck := time.Now()
		if err := strike(roles.leader.server); err != nil {
			return nil, err
		}
		result, err := roles.follower.agent.ask(ctx, load.Request{Job: "first-write", Keys: usualKeys, From: struck})
		if err != nil {
			return nil, err
		}
		result.Figures[0].Name = name
		if err := c.boot(roles.leader); err != nil {
			return nil, err
		}
		_, err = c.roles(ctx)
		return result.Figures, err
	}
}

// memory measures a new cluster at rest, empty and then full.
func (b *bench) memory(ctx context.Context, c *cluster) ([]load.Figure, error) {
	_, idle, err := c.rest(ctx, b.duration)
	if err != nil {
		return nil, err
	}
	keys := keysIn("/nodes", b.sized(200_000))
	if err := c.fill(ctx, keys); err != nil {
		return nil, err
	}
	_, full, err := c.rest(ctx, 2*b.duration)
	return []load.Figure{
		{Name: "Memory of an idle member", Unit: load.Bytes, Value: idle},
		{Name: fmt.Sprintf("Memory with %s nodes", commas(keys.Count)), Unit: load.Bytes, Value: full},
	}, err
}
