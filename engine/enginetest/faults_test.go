package enginetest_test

import (
	"context"
	"fmt"
	"io/fs"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/watch"
)

func TestPartitionLastsUntilHeal(t *testing.T) {
	inBubble(t, 3, func(t *testing.T, c *enginetest.Cluster) {
		old := c.Leader()
		c.Partition(old)
		put(t, c.Engine(c.Leader()), "/majority")
		testkit.Is(t, tryPut(t, c.Engine(old), "/minority"), context.DeadlineExceeded)
		if has(c.Engine(old), "/majority") {
			t.Error("a write crossed the partition")
		}
		c.Heal()
		if c.AwaitReady(); !has(c.Engine(old), "/majority") {
			t.Error("the member has not caught up")
		}
	})
}

func TestCutStopsOneDirection(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, c *enginetest.Cluster) {
		deaf, mute := c.AddObserver(), c.AddObserver()
		c.Cut(0, deaf)
		c.Cut(mute, 0)
		put(t, c.Engine(0), "/a")
		time.Sleep(100 * time.Millisecond)
		if has(c.Engine(deaf), "/a") || !has(c.Engine(mute), "/a") {
			t.Error("the write did not reach the mute member alone")
		}
	})
}

func TestDegradeDelaysAndLoses(t *testing.T) {
	inBubble(t, 3, func(t *testing.T, c *enginetest.Cluster) {
		e, start := c.Engine(c.Leader()), time.Now()
		c.Degrade(50*time.Millisecond, 0)
		for range 20 {
			put(t, e, "/slow")
		}
		if took := time.Since(start); took < 20*10*time.Millisecond {
			t.Errorf("20 writes took %v", took)
		}
		c.Degrade(0, 1)
		testkit.Is(t, tryPut(t, e, "/lost"), context.DeadlineExceeded)
		c.Heal()
		put(t, e, "/healed")
	})
}

// scribble leaves a file on a member's disk, with so many bytes synced and so many
// more not. It returns a function that tells the file's size.
func scribble(t *testing.T, c *enginetest.Cluster, synced, unsynced int) (size func() int) {
	disk := c.Config(0).Sandbox.FS
	file := testkit.Must(disk.Create("/scribble"))(t)
	testkit.Must(file.Write(make([]byte, synced)))(t)
	testkit.OK(t, file.Sync())
	testkit.OK(t, testkit.Must(disk.OpenDir("/"))(t).Sync())
	testkit.Must(file.Write(make([]byte, unsynced)))(t)
	return func() int { return int(testkit.Must(disk.Stat("/scribble"))(t).Size()) }
}

func TestCrashDropsOnlyUnsyncedBytes(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, c *enginetest.Cluster) {
		put(t, c.Engine(0), "/acknowledged")
		size := scribble(t, c, 100, 1000)
		if c.Restart(0); size() != 1100 {
			t.Errorf("a restart left %d bytes of 1100", size())
		}
		if c.Crash(0); size() != 100 {
			t.Errorf("a crash left %d bytes; want the 100 that were synced", size())
		}
		testkit.Is(t, tryPut(t, c.Engine(0), "/a"), enginetest.ErrCrashed)
		testkit.Must(c.Restart(0).Get(testkit.Context(t), "/acknowledged"))(t)
	})
}

func TestTornWritesKeepAPart(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, c *enginetest.Cluster) {
		torn := false
		for range 30 {
			size := scribble(t, c, 100, 10_000)
			if c.Crash(0); size() < 100 {
				t.Fatalf("a crash left %d of 100 synced bytes", size())
			}
			torn = torn || 100 < size() && size() < 10_100
		}
		if !torn {
			t.Error("no write was torn")
		}
	}, enginetest.TornWrites(1))
}

func TestStopEndsSessionsAndCrashDoesNot(t *testing.T) {
	inBubble(t, 5, func(t *testing.T, c *enginetest.Cluster) {
		testkit.Must(c.Engine(0).NewSession(t.Context()))(t)
		crashed := testkit.Must(c.Engine(1).NewSession(t.Context()))(t)
		c.AwaitReady()
		c.Stop(0)
		c.Crash(1)
		c.AwaitReady()
		testkit.Is(t, c.Engine(0).Err(), engine.ErrClosed)
		if left := c.Engine(2).Sessions(); len(left) != 1 || left[0].ID != crashed.ID() {
			t.Errorf("got sessions %v; want only %d", left, crashed.ID())
		}
	})
}

func TestWipeEmptiesTheDisk(t *testing.T) {
	inBubble(t, 3, func(t *testing.T, c *enginetest.Cluster) {
		put(t, c.Engine(0), "/a")
		c.Wipe(0)
		_, err := c.Config(0).Sandbox.FS.Stat(c.Config(0).Dir)
		testkit.Is(t, err, fs.ErrNotExist)
		testkit.Must(c.Restart(0).Get(testkit.Context(t), "/a"))(t)
	})
}

func TestFailDiskLastsUntilRestart(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, c *enginetest.Cluster) {
		c.FailDisk(0, syscall.ENOSPC)
		testkit.Is(t, tryPut(t, c.Engine(0), "/a"), engine.ErrDiskFailed, syscall.ENOSPC)
		put(t, c.Restart(0), "/a")
	})
}

// This one runs by the real clock: what waits for a stalled disk may hold a mutex.
func TestStallDiskHoldsUpWrites(t *testing.T) {
	t.Parallel()
	c := enginetest.NewCluster(t, 1)
	resume := c.StallDisk(0)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := c.Engine(0).Put(ctx, "/a", nil)
	testkit.Is(t, err, context.DeadlineExceeded)
	resume()
	put(t, c.Engine(0), "/b")
}

// Raft ignores a snapshot that reaches a member which still believes that it leads.
// With no more writes, the next one would be the same, and be refused as a repeat.
func TestStalledLeaderCatchesUpOnAnIdleCluster(t *testing.T) {
	t.Parallel()
	c := enginetest.NewCluster(t, 3, enginetest.CompactEvery(100))
	old := c.Leader()
	other := c.Engine((old + 1) % 3)
	resume := c.StallDisk(old)
	for i := range 400 {
		put(t, other, fmt.Sprint("/", i))
	}
	time.Sleep(500 * time.Millisecond) // for compaction, and for a snapshot to be on its way
	resume()
	if c.AwaitReady(old); !has(c.Engine(old), "/399") {
		t.Error("the member is ready without the last write")
	}
}

func TestCompactEveryMakesALaggardNeedASnapshot(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, c *enginetest.Cluster) {
		laggard := c.AddObserver()
		w := testkit.Must(c.Engine(laggard).Watch(t.Context(), "/a", watch.Node))(t)
		c.Partition(laggard)
		time.Sleep(5 * time.Second)
		for range 100 {
			put(t, c.Engine(0), "/a")
		}
		time.Sleep(time.Second)
		c.Heal()
		_, err := w.Next(testkit.Context(t))
		testkit.Is(t, err, watch.ErrLagged)
	}, enginetest.CompactEvery(500))
}

func TestStepClockMovesOnlyThatMembersStamps(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, c *enginetest.Cluster) {
		c.StepClock(1, -time.Hour)
		for i, want := range []time.Duration{0, time.Hour} {
			node := testkit.Must(c.Engine(i).Put(t.Context(), "/a", nil))(t)
			if behind := time.Since(node.ModifyTime).Round(time.Minute); behind != want {
				t.Errorf("the clock of %s is %v behind; want %v", c.Name(i), behind, want)
			}
		}
	})
}

func TestClockRatesTimeSessions(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, c *enginetest.Cluster) {
		var sessions []*session.Session
		for _, e := range c.Engines() {
			sessions = append(sessions, testkit.Must(e.NewSession(t.Context(), session.TTL(10*time.Second)))(t))
		}
		c.Partition(0)
		time.Sleep(6 * time.Second)
		if steady, fast := sessions[0].Context().Err(), sessions[1].Context().Err(); steady != nil || fast == nil {
			t.Errorf("after 6 s of 10, the session on the true clock has %v, and the one on the fast clock %v", steady, fast)
		}
	}, enginetest.ClockRates(1, 2))
}

func TestDriftingLeaderExpiresASession(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, c *enginetest.Cluster) {
		holder := c.AddObserver()
		testkit.Must(c.Engine(holder).NewSession(t.Context(), session.TTL(time.Second)))(t)
		c.Partition(holder)
		time.Sleep(970 * time.Millisecond)
		if left := c.Engine(0).Sessions(); len(left) > 0 {
			t.Errorf("by a clock that gains 5%%, %v should have expired", left)
		}
	}, enginetest.ClockRates(1.05))
}
