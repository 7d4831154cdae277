package enginetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/memdisk"
	"github.com/paddock/paddock/internal/memnet"
	"github.com/paddock/paddock/internal/sandbox"
)

// A Cluster is a set of members, numbered from 0 and named "m0", "m1" and so on.
//
// [Cluster.Engine] and [Cluster.Engines] may be called from any goroutine. The
// other methods may fail the test, and so belong on the test's own.
type Cluster struct {
	t        testing.TB
	settings settings
	network  *memnet.Network
	peers    map[string]string
	chance   *rand.Rand // nil unless writes tear

	mu       sync.Mutex
	machines []*machine
}

// A machine is what one member runs on. It outlasts the member's runs.
type machine struct {
	disk      *memdisk.Disk
	clockStep atomic.Int64
	engine    atomic.Pointer[engine.Engine]
	powerOff  context.CancelCauseFunc
}

// NewCluster founds a cluster of voters, and returns once all are ready to serve.
func NewCluster(t testing.TB, voters int, opts ...Option) *Cluster {
	t.Helper()
	c := &Cluster{t: t, network: memnet.New(), peers: map[string]string{}}
	for _, apply := range opts {
		apply(&c.settings)
	}
	if c.settings.seed != 0 {
		c.chance = rand.New(rand.NewPCG(c.settings.seed, 0))
	}
	if voters < 1 {
		t.Fatalf("enginetest: a cluster needs a voter, and cannot have %d", voters)
	}
	t.Cleanup(c.close)
	for i := range voters {
		c.peers[c.Name(i)] = c.addr(i)
	}
	for range voters {
		c.Restart(c.addMachine())
	}
	c.AwaitReady()
	return c
}

// AddObserver starts a member that joins as an observer, and returns its number
// once it is ready to serve.
func (c *Cluster) AddObserver() int {
	c.t.Helper()
	i := c.StartObserver()
	c.AwaitReady(i)
	return i
}

// StartObserver is [Cluster.AddObserver] without the wait, for a cluster that may
// have no quorum.
func (c *Cluster) StartObserver() int {
	c.t.Helper()
	i := c.addMachine()
	c.Restart(i)
	return i
}

func (c *Cluster) addMachine() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machines = append(c.machines, &machine{disk: memdisk.New()})
	return len(c.machines) - 1
}

func (c *Cluster) machine(i int) *machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machines[i]
}

// Len returns the number of members, running or not.
func (c *Cluster) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.machines)
}

// Name returns a member's name.
func (c *Cluster) Name(i int) string { return fmt.Sprintf("m%d", i) }

func (c *Cluster) addr(i int) string { return c.Name(i) + ":7400" }

// Engine returns a member's latest engine, which is closed while it is stopped.
func (c *Cluster) Engine(i int) *engine.Engine { return c.machine(i).engine.Load() }

// Engines returns every member's latest engine.
func (c *Cluster) Engines() []*engine.Engine {
	var engines []*engine.Engine
	for i := range c.Len() {
		if e := c.Engine(i); e != nil { // nil only while AddObserver is opening it
			engines = append(engines, e)
		}
	}
	return engines
}

// Config returns a member's configuration, as [engine.Restore] and
// [engine.Recover] want it.
func (c *Cluster) Config(i int) engine.Config {
	m, addr := c.machine(i), c.addr(i)
	box := &sandbox.Sandbox{
		FS:        m.disk,
		Listen:    c.network.Listen,
		Dial:      func(ctx context.Context, to string) (net.Conn, error) { return c.network.Dial(ctx, addr, to) },
		Now:       func() time.Time { return time.Now().Add(time.Duration(m.clockStep.Load())) },
		LogBudget: c.settings.logBudget, ObserverLapse: c.settings.observerLapse,
	}
	if i < len(c.settings.clockRates) {
		box.ClockRate = c.settings.clockRates[i]
	}
	return engine.Config{
		Dir: "/data", Name: c.Name(i), Peers: c.peers, Addr: addr, Listen: addr,
		Insecure: true, Logger: c.settings.logger, Sandbox: box,
	}
}

// Stop closes a member in good order, as a deploy would.
func (c *Cluster) Stop(i int) {
	c.t.Helper()
	if e := c.Engine(i); e != nil {
		c.machine(i).disk.SetStalled(false)
		if err := e.Close(); err != nil {
			c.t.Errorf("enginetest: closing %s: %v", c.Name(i), err)
		}
	}
}

// Restart stops a member if it is running, mends its disk, and opens it again. It
// does not wait for it to be ready; calls do.
func (c *Cluster) Restart(i int) *engine.Engine {
	c.t.Helper()
	e, err := c.TryRestart(i)
	if err != nil {
		c.t.Fatalf("enginetest: opening %s: %v", c.Name(i), err)
	}
	return e
}

// TryRestart is [Cluster.Restart] for a member that may refuse to open, as a
// removed founder does. It returns the error of [engine.Open].
func (c *Cluster) TryRestart(i int) (*engine.Engine, error) {
	c.t.Helper()
	c.Stop(i)
	m, config := c.machine(i), c.Config(i)
	m.disk.SetFault(nil)
	config.Sandbox.Power, m.powerOff = context.WithCancelCause(context.Background())
	e, err := engine.Open(config)
	if err == nil {
		m.engine.Store(e)
	}
	return e, err
}

func (c *Cluster) close() {
	for i := range c.Len() {
		if c.Engine(i) != nil {
			c.Crash(i) // quicker than farewells, and needs no quorum
		}
	}
}

// patience is how long the cluster waits before it fails the test.
const patience = time.Minute

func patiently() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), patience)
}

// AwaitReady waits until the given members, or else all that are running, have
// caught up and can serve.
func (c *Cluster) AwaitReady(members ...int) {
	c.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	for i, e := range c.Engines() {
		if len(members) == 0 && e.Err() == nil || slices.Contains(members, i) {
			if err := e.Sync(ctx); err != nil {
				c.t.Fatalf("enginetest: %s is not ready: %v", c.Name(i), err)
			}
		}
	}
}

// Leader waits until a member leads the root shard with a quorum behind it, and
// returns its number.
func (c *Cluster) Leader() int {
	c.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	for pause := (backoff.Backoff{First: time.Millisecond, Limit: 20 * time.Millisecond}); ; {
		for i, e := range c.Engines() {
			if leads(ctx, e) {
				return i
			}
		}
		if !pause.Wait(ctx, nil) {
			c.t.Fatalf("enginetest: no leader in %v", patience)
		}
	}
}

// leads tells a leader from one that has been cut off and does not know it yet.
func leads(ctx context.Context, e *engine.Engine) bool {
	believes := func() bool { status := e.Status(); return status.Leader == status.Name }
	if !believes() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	_, err := e.Exists(ctx, "/")
	return err == nil && believes()
}
