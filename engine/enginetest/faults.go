package enginetest

import (
	"errors"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/internal/memdisk"
	"github.com/paddock/paddock/internal/memnet"
)

// Partition cuts the given members off from all the others, until [Cluster.Heal].
func (c *Cluster) Partition(members ...int) {
	for _, inside := range members {
		for outside := range c.Len() {
			if !slices.Contains(members, outside) {
				c.Cut(inside, outside)
				c.Cut(outside, inside)
			}
		}
	}
}

// Cut stops what one member sends to another, and not the other way.
func (c *Cluster) Cut(from, to int) { c.network.Cut(c.addr(from), c.addr(to)) }

// Degrade delays every message by up to delay, and loses it with the given chance.
func (c *Cluster) Degrade(delay time.Duration, loss float64) {
	c.network.SetWeather(memnet.Weather{Delay: delay, Loss: loss})
}

// Heal undoes Partition, Cut and Degrade.
func (c *Cluster) Heal() { c.network.Heal() }

// ErrCrashed is in the error of a call on a member that has been crashed.
var ErrCrashed = errors.New("enginetest: the member lost power")

// Crash cuts the power of the given members, all at once. They end no session and
// hand over nothing, and their disks lose what was not synced. [Cluster.Restart]
// brings one back.
func (c *Cluster) Crash(members ...int) {
	c.t.Helper()
	for _, i := range members {
		c.FailDisk(i, ErrCrashed)
		c.machine(i).powerOff(ErrCrashed)
	}
	for _, i := range members {
		<-c.Engine(i).Done()
		c.Stop(i)
		c.machine(i).disk.LosePower(c.chance)
		c.machine(i).disk.SetFault(nil)
	}
}

// Wipe crashes a member and gives it an empty disk.
func (c *Cluster) Wipe(i int) {
	c.t.Helper()
	c.Crash(i)
	c.machine(i).disk = memdisk.New()
}

// FailDisk makes all use of a member's disk fail with err, such as
// syscall.ENOSPC, until it is restarted.
func (c *Cluster) FailDisk(i int, err error) {
	c.machine(i).disk.SetFault(func(_, _ string) error { return err })
}

// StallDisk makes a member's syncs hang, until resume is called or it is stopped.
func (c *Cluster) StallDisk(i int) (resume func()) {
	disk := c.machine(i).disk
	disk.SetStalled(true)
	return func() { disk.SetStalled(false) }
}

// ExpireSessions is [Expire] for all of a member's sessions, including those that
// recipes such as lock.Lead keep to themselves.
func (c *Cluster) ExpireSessions(i int) {
	c.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	s, err := c.Engine(i).NewSession(ctx)
	if err == nil {
		err = (*lease.Lease)(s).ExpireAll(ctx)
	}
	if err != nil {
		c.t.Fatalf("enginetest: expiring the sessions of %s: %v", c.Name(i), err)
	}
}

// StepClock moves a member's wall clock, forward or back.
func (c *Cluster) StepClock(i int, by time.Duration) { c.machine(i).clockStep.Add(int64(by)) }
