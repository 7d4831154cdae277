package main

import (
	"context"
	"errors"
	"slices"

	"github.com/paddock/paddock/bench/internal/load"
)

// A workload is one of those that run on every system.
type workload struct {
	id  string
	run measurement

	observer bool // it needs one, and so is for Paddock alone
	afresh   bool // it needs a cluster that has done nothing yet
}

// compare runs each workload on each system in turn, and then again, so that a
// drift in the machine's speed hits all alike.
func compare(ctx context.Context, b *bench) error {
	for _, s := range b.systems {
		b.table.columns = append(b.table.columns, string(s))
	}
	b.table.compares = len(b.systems) > 1 && slices.Contains(b.systems, paddock)
	warm := make(map[warmKey]*cluster)
	for _, w := range b.comparedWorkloads() {
		if !b.workloads.MatchString(w.id) {
			continue
		}
		for run := range b.runs {
			for i := range b.systems {
				s := b.systems[(i+run)%len(b.systems)]
				if w.observer && s != paddock {
					continue
				}
				figures, err := b.measureOn(ctx, warm, s, w)
				if ctx.Err() != nil {
					return ctx.Err()
				}
				b.record(w.id, string(s), figures, err)
			}
		}
	}
	return nil
}

// A warmKey names a cluster that is kept from one workload to the next.
type warmKey struct {
	system   system
	observer bool
}

func (b *bench) measureOn(ctx context.Context, warm map[warmKey]*cluster, s system, w workload) (figures []load.Figure, err error) {
	if w.afresh {
		return b.measureAfresh(ctx, s, 3, w.id, w.run)
	}
	key := warmKey{s, w.observer}
	c := warm[key]
	if c == nil {
		if c, err = b.newCluster(ctx, s, 3); err != nil {
			return nil, err
		}
		warm[key] = c
		err = b.warmUp(ctx, c, w.observer)
	}
	if err == nil {
		figures, err = b.measure(ctx, c, w.id, w.run)
	}
	if err != nil {
		delete(warm, key)
		return nil, errors.Join(err, c.close())
	}
	c.settle(ctx)
	return figures, nil
}

// warmUp creates the keys, and for the peers runs every kind of load on every
// member. ZooKeeper gets the longest, for its JIT compiler. Paddock makes do with
// each workload's lead-in.
func (b *bench) warmUp(ctx context.Context, c *cluster, observer bool) error {
	b.progress("warming up %s", c.system)
	if observer {
		if _, err := c.addObserver(); err != nil {
			return err
		}
	}
	if err := c.fill(ctx, usualKeys); err != nil {
		return err
	}
	rounds := map[system]int{etcd: 1, zookeeper: 4}[c.system]
	for range rounds {
		for _, request := range []load.Request{writes, reads, locks, handOvers} {
			request.Path, request.Duration = c.newPath(), b.duration
			if _, err := share(ctx, c.members, request); err != nil {
				return err
			}
		}
	}
	defer c.settle(ctx)
	if c.system == zookeeper {
		return b.chooseConnections(ctx, c)
	}
	return nil
}

// chooseConnections finds how many connections serve each kind of load best. Few
// make larger batches, and many keep more of the server's threads busy.
func (b *bench) chooseConnections(ctx context.Context, c *cluster) error {
	c.connections = make(map[string]int)
	for _, request := range []load.Request{writes, reads, localReads, fanOut} {
		var best int
		var fastest float64
		for _, n := range []int{16, 4, 1} {
			c.connections[request.Job] = n
			figures, err := b.timed("", request, rate, onLeader)(ctx, c)
			if err != nil {
				return err
			}
			if figures[0].Value > fastest {
				best, fastest = n, figures[0].Value
			}
		}
		c.connections[request.Job] = best
	}
	b.progress("%s's connections: %v", c.system, c.connections)
	return nil
}
