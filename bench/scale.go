package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/bench/internal/load"
)

// A trial is a workload of the scale suite. One with a size runs at that size,
// which its title shows, and at ten times that.
type trial struct {
	id, title string
	size      int
	run       sizedRun
}

func (b *bench) trials() []trial {
	trials := []trial{
		{"calls", "Among %s nodes, p50", b.sized(10_000), b.jobAmongKeys("calls")},
		{"deep", "A path of %s names, p50", 25, b.job("deep")},
		{"nodes", "%s nodes", b.sized(200_000), b.withMemory(b.job("nodes"))},
		{"directory", "%s children", b.sized(100_000), b.jobAmongKeys("directory")},
		{"sessions", "%s sessions", b.sized(10_000), b.job("sessions")},
		{"watchers", "%s watchers", b.sized(10_000), b.withMemory(b.watchers)},
		{"waiters", "%s waiters on one lock", b.sized(1_000), b.job("waiters")},
		{"ephemerals", "A session with %s ephemerals", b.sized(100_000), b.job("ephemerals")},
		{"operations", "With %s nodes", b.sized(100_000), operations},
		{"values", "Values", 0, b.values},
		{"idle", "Idle", 0, b.idle},
	}
	for _, shards := range []int{1, 4, 16, 64} {
		trials = append(trials, trial{fmt.Sprint("shards-", shards), fmt.Sprintf("A %d-shard tree", shards), 0, b.shards(shards)})
	}
	const flood = "Beside a flood of 100 KiB writes"
	return append(trials,
		trial{"flood-same", flood + " in its own shard", 0, b.flood(false)},
		trial{"flood-apart", flood + " in another shard", 0, b.flood(true)},
	)
}

// scale runs each trial on a new cluster for each column.
func scale(ctx context.Context, b *bench) error {
	shapes := []struct {
		id, column    string
		voters, times int
	}{
		{"lone/1x", "Lone", 1, 1}, {"lone/10x", "Lone, ×10", 1, 10},
		{"three/1x", "Three", 3, 1}, {"three/10x", "Three, ×10", 3, 10},
	}
	for _, shape := range shapes {
		b.table.columns = append(b.table.columns, shape.column)
	}
	for _, t := range b.trials() {
		if t.size > 0 {
			t.title = fmt.Sprintf(t.title, commas(t.size))
		}
		for _, shape := range slices.Repeat(shapes, b.runs) {
			id := t.id + "/" + shape.id
			if !b.workloads.MatchString(id) || t.size == 0 && shape.times > 1 {
				continue
			}
			figures, err := b.measureAfresh(ctx, paddock, shape.voters, id, func(ctx context.Context, c *cluster) ([]load.Figure, error) {
				return t.run(ctx, c, t.size*shape.times)
			})
			if ctx.Err() != nil {
				return ctx.Err()
			}
			for i := range figures {
				figures[i].Name = t.title + ": " + figures[i].Name
			}
			b.record(id, shape.column, figures, err)
		}
	}
	return nil
}

type sizedRun = func(ctx context.Context, c *cluster, size int) ([]load.Figure, error)

// brief is how long a job repeats each of its many small steps.
func (b *bench) brief() time.Duration { return b.duration / 5 }

// job leaves the whole trial to the leader.
func (b *bench) job(name string) sizedRun {
	return func(ctx context.Context, c *cluster, size int) ([]load.Figure, error) {
		return c.askLeader(ctx, load.Request{Job: name, N: size, Keys: keysIn("/keys", size), Duration: b.brief()})
	}
}

func (b *bench) jobAmongKeys(name string) sizedRun {
	return func(ctx context.Context, c *cluster, size int) ([]load.Figure, error) {
		if err := c.fill(ctx, keysIn("/keys", size)); err != nil {
			return nil, err
		}
		return b.job(name)(ctx, c, size)
	}
}

// withMemory adds the leader's memory at the end of the run.
func (b *bench) withMemory(run sizedRun) sizedRun {
	return func(ctx context.Context, c *cluster, size int) ([]load.Figure, error) {
		roles, err := c.roles(ctx)
		if err != nil {
			return nil, err
		}
		figures, err := run(ctx, c, size)
		usage, errUsage := roles.leader.server.usage()
		return append(figures, load.Figure{Name: "memory", Unit: load.Bytes, Value: usage.resident}), errors.Join(err, errUsage)
	}
}

func (b *bench) watchers(ctx context.Context, c *cluster, size int) ([]load.Figure, error) {
	request := fanOut
	request.N = size
	return b.timed("one write reaches all, p50", request, median, onLeader)(ctx, c)
}

// operations restarts a follower, takes a backup and adds a member.
func operations(ctx context.Context, c *cluster, size int) ([]load.Figure, error) {
	keys := keysIn("/keys", size)
	if err := c.fill(ctx, keys); err != nil {
		return nil, err
	}
	roles, err := c.roles(ctx)
	if err != nil {
		return nil, err
	}
	var figures []load.Figure
	ask := func(m *member, jobs ...string) error {
		for _, job := range jobs {
			result, err := m.agent.ask(ctx, load.Request{Job: job, Keys: keys, From: time.Now()})
			if err != nil {
				return err
			}
			figures = append(figures, result.Figures...)
		}
		return nil
	}
	if err := ask(roles.follower, "restart", "backup"); err != nil || len(c.members) == 1 {
		return figures, err
	}
	newcomer, err := c.addObserver()
	if err != nil {
		return nil, err
	}
	err = ask(newcomer, "sync", "membership")
	return figures, err
}

// values writes and reads values of each size, from 16 callers.
func (b *bench) values(ctx context.Context, c *cluster, _ int) ([]load.Figure, error) {
	var figures []load.Figure
	for _, size := range []int{0, 100, 1 << 10, 10 << 10, 100 << 10, 1 << 20} {
		keys := load.Keys{Dirs: []string{c.newPath()}, Count: 32, Size: size}
		if err := c.fill(ctx, keys); err != nil {
			return nil, err
		}
		for _, job := range []string{"write", "read"} {
			name := fmt.Sprintf("%ss of %s, 16 callers", job, format(load.Bytes, float64(size)))
			figure, err := b.timed(name, load.Request{Job: job, Keys: keys, Callers: 16}, rate, onLeader)(ctx, c)
			if err != nil {
				return nil, err
			}
			figures = append(figures, figure...)
		}
	}
	return figures, nil
}

// mountShards brings the cluster to n shards, and returns keys spread over them.
func (c *cluster) mountShards(ctx context.Context, n int) (load.Keys, error) {
	keys := usualKeys
	keys.Dirs = nil
	for i := range n {
		keys.Dirs = append(keys.Dirs, fmt.Sprint("/shard-", i))
	}
	_, err := c.askLeader(ctx, load.Request{Job: "mount", Keys: load.Keys{Dirs: keys.Dirs[1:]}})
	return keys, err
}

// idle measures a member that has nothing to do, with one shard and with 64.
func (b *bench) idle(ctx context.Context, c *cluster, _ int) ([]load.Figure, error) {
	const shards = 64
	c.settle(ctx)
	cores, resident, err := c.rest(ctx, 3*b.duration)
	if err != nil {
		return nil, err
	}
	if _, err := c.mountShards(ctx, shards); err != nil {
		return nil, err
	}
	load.Sleep(ctx, 2*b.duration) // for the leaders to spread
	coresOfMany, residentOfMany, err := c.rest(ctx, 3*b.duration)
	return []load.Figure{
		{Name: "CPU", Unit: load.Cores, Value: cores},
		{Name: "memory", Unit: load.Bytes, Value: resident},
		{Name: "CPU with 64 shards", Unit: load.Cores, Value: coresOfMany},
		{Name: "memory that each of 64 shards adds", Unit: load.Bytes, Value: (residentOfMany - resident) / (shards - 1)},
	}, err
}

func (b *bench) shards(n int) sizedRun {
	return func(ctx context.Context, c *cluster, _ int) ([]load.Figure, error) {
		request := writes
		var err error
		if request.Keys, err = c.mountShards(ctx, n); err != nil {
			return nil, err
		}
		if err := c.fill(ctx, request.Keys); err != nil {
			return nil, err
		}
		c.settle(ctx)
		return b.timed("writes, 256 callers over all members", request, rate, onAll)(ctx, c)
	}
}

func (b *bench) flood(apart bool) sizedRun {
	return func(ctx context.Context, c *cluster, _ int) ([]load.Figure, error) {
		keys := load.Keys{Dirs: []string{"/flood"}, Count: 64, Size: 100 << 10}
		if apart {
			if _, err := c.askLeader(ctx, load.Request{Job: "mount", Keys: keys}); err != nil {
				return nil, err
			}
		}
		if err := c.fill(ctx, keys); err != nil {
			return nil, err
		}
		return b.timed("lock and unlock, p50", load.Request{Job: "flood", Keys: keys}, median, onLeader)(ctx, c)
	}
}
