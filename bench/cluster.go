package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/bench/internal/load"
)

// A cluster is the running members of one system, in one directory.
type cluster struct {
	system  system
	dir     string
	program string
	setup   load.Setup // what its members have in common
	members []*member  // the voters, then any observer
	paths   int

	connections map[string]int // by job, for ZooKeeper
}

// A member is a server, and the agent that puts load on it. They are one process
// where the system is embedded.
type member struct {
	setup         load.Setup
	server, agent *process
}

// start boots so many voters, and returns when they serve.
func (c *cluster) start(ctx context.Context, voters int) error {
	addrs, err := freeAddrs(3 * voters)
	if err != nil {
		return err
	}
	c.setup = load.Setup{Secret: rand.Text(), Peers: make(map[string]string)}
	for _, addr := range addrs[:voters] {
		if m := c.add(addr); voters > 1 {
			c.setup.Peers[m.setup.Name] = addr
		}
	}
	if c.system == zookeeper {
		if err := configureZooKeeper(c.members, addrs[voters:]); err != nil {
			return err
		}
	}
	for _, m := range c.members {
		if err := c.boot(m); err != nil {
			return err
		}
	}
	_, err = c.roles(ctx)
	return err
}

func (c *cluster) add(addr string) *member {
	m := &member{setup: c.setup}
	m.setup.Name, m.setup.Addr = fmt.Sprint("m", len(c.members)+1), addr
	m.setup.Dir = filepath.Join(c.dir, m.setup.Name)
	c.members = append(c.members, m)
	return m
}

// addObserver starts one more member, and does not wait for it.
func (c *cluster) addObserver() (*member, error) {
	addrs, err := freeAddrs(1)
	if err != nil {
		return nil, err
	}
	m := c.add(addrs[0])
	return m, c.boot(m)
}

// boot starts a member's processes, in place of any that it had.
func (c *cluster) boot(m *member) error {
	m.kill()
	setup, err := json.Marshal(m.setup)
	if err != nil {
		return err
	}
	agent, err := spawn(c.dir, m.setup.Name, c.program, string(setup))
	if err != nil {
		return err
	}
	m.agent, m.server = agent, agent
	if c.system == zookeeper {
		m.server, err = spawnZooKeeper(m.setup)
	}
	return err
}

func (m *member) kill() {
	m.agent.kill()
	m.server.kill()
}

func (c *cluster) close() error {
	for _, m := range c.members {
		m.kill()
	}
	return os.RemoveAll(c.dir)
}

// roles says who does what in a term.
type roles struct {
	leader, follower *member // the same, if it is alone
	term             uint64
}

// roles waits until all members serve, in one term, under one leader.
func (c *cluster) roles(ctx context.Context) (roles, error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); load.Sleep(ctx, 20*time.Millisecond) {
		statuses := make([]load.Status, len(c.members))
		for i, m := range c.members {
			result, err := m.agent.ask(ctx, load.Request{Job: "status"})
			if err != nil {
				return roles{}, err
			}
			statuses[i] = result.Status
		}
		leads := slices.IndexFunc(statuses, func(s load.Status) bool { return s.Leads })
		if leads < 0 {
			continue
		}
		// A ZooKeeper follower shows the term of the last write that it has.
		term := statuses[leads].Term
		if !slices.ContainsFunc(statuses, func(s load.Status) bool { return !s.Ready || s.Term > term }) {
			return roles{c.members[leads], c.members[(leads+1)%max(len(c.setup.Peers), 1)], term}, nil
		}
	}
	return roles{}, errors.New("the members did not serve within a minute" + c.members[0].server.lastWords())
}

// share has the members split a load's callers, and adds up what they got done.
func share(ctx context.Context, members []*member, request load.Request) (load.Tally, error) {
	if len(members) > 1 {
		const setUp = 100 * time.Millisecond
		request.From = time.Now().Add(setUp + request.Duration/4)
	}
	results := make([]load.Result, len(members))
	var group errgroup.Group
	for i, m := range members {
		request := request
		request.Part, request.Parts = i, len(members)
		group.Go(func() (err error) {
			results[i], err = m.agent.ask(ctx, request)
			return err
		})
	}
	err := group.Wait()
	tally := load.NewTally()
	for _, result := range results {
		tally.Merge(result.Tally)
	}
	return tally, err
}

// fill creates keys through the leader, and waits until every member has them.
func (c *cluster) fill(ctx context.Context, keys load.Keys) error {
	if _, err := c.askLeader(ctx, load.Request{Job: "fill", Keys: keys}); err != nil {
		return err
	}
	keys.Count = 1
	_, err := share(ctx, c.members, load.Request{Job: "read", Keys: keys, Callers: len(c.members)})
	return err
}

func (c *cluster) askLeader(ctx context.Context, request load.Request) ([]load.Figure, error) {
	roles, err := c.roles(ctx)
	if err != nil {
		return nil, err
	}
	result, err := roles.leader.agent.ask(ctx, request)
	return result.Figures, err
}

// newPath returns a path that no workload has used, so that none is slowed by
// what an earlier one left, as etcd's locks are by the history of their keys.
func (c *cluster) newPath() string {
	c.paths++
	return fmt.Sprint("/scratch-", c.paths)
}

// usage returns the mean of the servers' usage.
func (c *cluster) usage() (mean usage, err error) {
	for _, m := range c.members {
		u, err := m.server.usage()
		if err != nil {
			return usage{}, err
		}
		mean.cpu += u.cpu / time.Duration(len(c.members))
		mean.resident += u.resident / float64(len(c.members))
	}
	return mean, nil
}

// rest leaves the cluster alone for d, and returns the cores that a member used
// meanwhile, and its memory afterwards.
func (c *cluster) rest(ctx context.Context, d time.Duration) (cores, resident float64, err error) {
	before, err := c.usage()
	load.Sleep(ctx, d)
	after, errAfter := c.usage()
	return float64(after.cpu-before.cpu) / float64(d), after.resident, errors.Join(err, errAfter, ctx.Err())
}

// settle waits, for up to two seconds, until the cluster has finished what a load
// left it to do, so that the next system does not pay for that.
func (c *cluster) settle(ctx context.Context) {
	for range 20 {
		if cores, _, err := c.rest(ctx, 100*time.Millisecond); err != nil || cores <= 0.1 {
			return
		}
	}
}

// diskUse returns the bytes in the mean member's directory.
func (c *cluster) diskUse() (bytes float64) {
	for _, m := range c.members {
		// Errors are of files that the member has just removed.
		_ = filepath.WalkDir(m.setup.Dir, func(path string, _ fs.DirEntry, _ error) error {
			if info, err := os.Stat(path); err == nil {
				bytes += float64(info.Size())
			}
			return nil
		})
	}
	return bytes / float64(len(c.members))
}

// freeAddrs returns n different loopback addresses that were free just now. They
// are below the ports that the kernel gives to outgoing connections, one of which
// could otherwise take a member's port while that is down.
func freeAddrs(n int) ([]string, error) {
	const lowest, count = 20_000, 12_000
	var addrs []string
	for _, offset := range mathrand.Perm(count) {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lowest+offset))
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err != nil {
			return nil, err
		}
		defer listener.Close()
		if addrs = append(addrs, listener.Addr().String()); len(addrs) == n {
			return addrs, nil
		}
	}
	return nil, errors.New("no free port on loopback")
}
