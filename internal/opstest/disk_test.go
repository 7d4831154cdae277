package opstest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/memdisk"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

// usedDisk returns a closed lone member's disk. Each run after the first leaves a table.
func usedDisk(t *testing.T, runs int) (*memdisk.Disk, *journal) {
	t.Helper()
	disk := memdisk.New()
	eng := open(t, loneOn(disk))
	j := newJournal(t, eng)
	for range runs - 1 {
		testkit.OK(t, eng.Close())
		eng = open(t, loneOn(disk))
		j.fill(t, eng, 2)
	}
	testkit.OK(t, eng.Close())
	return disk, j
}

// tryMember opens a member, uses it and closes it, and returns the first error.
func tryMember(t *testing.T, config engine.Config, use func(*engine.Engine) error) error {
	t.Helper()
	eng, err := engine.Open(config)
	if err != nil {
		return err
	}
	err = use(eng)
	testkit.OK(t, eng.Close())
	return err
}

func TestFirstOpenSurvivesEachDiskFault(t *testing.T) {
	t.Parallel()
	eachFault(t, everyCall, func(t *testing.T, f *fault) {
		disk := memdisk.New()
		f.arm(disk)
		err := tryMember(t, loneOn(disk), func(eng *engine.Engine) error {
			defer disk.SetFault(nil)
			_, err := eng.Put(testkit.Context(t), "/first", nil)
			return err
		})
		checkBlame(t, err)
		mend(disk)
		if kept := testkit.Must(open(t, loneOn(disk)).Exists(testkit.Context(t), "/first"))(t); err == nil && !kept {
			t.Fatal("the acknowledged write is gone")
		}
	})
}

func TestReopenSurvivesEachDiskFault(t *testing.T) {
	t.Parallel()
	eachFault(t, everyCall, func(t *testing.T, f *fault) {
		disk, j := usedDisk(t, 2)
		f.arm(disk)
		checkBlame(t, tryMember(t, loneOn(disk), func(eng *engine.Engine) error {
			defer disk.SetFault(nil)
			return j.write(testkit.Context(t), eng, smallWrite)
		}))
		mend(disk)
		j.resume(t, open(t, loneOn(disk)))
	})
}

func TestCloseSurvivesEachDiskFault(t *testing.T) {
	t.Parallel()
	eachFault(t, everyCall, func(t *testing.T, f *fault) {
		disk := memdisk.New()
		eng := open(t, loneOn(disk))
		j, held := newJournal(t, eng), newTenant(t, eng)
		f.arm(disk)
		checkBlame(t, eng.Close())
		testkit.Receive(t, "the session to be cancelled", held.Context().Done())
		mend(disk)
		eng = open(t, loneOn(disk))
		j.resume(t, eng)
		held.awaitGone(t, eng)
	})
}

func TestFlushAndCompactionSurviveEachDiskFault(t *testing.T) {
	t.Parallel()
	eachFault(t, func(nth int) int { return 6*nth - 4 }, func(t *testing.T, f *fault) {
		disk, j := usedDisk(t, 3) // with a few tables, little more makes Pebble compact
		eng := open(t, loneOn(disk))
		held, ctx := newTenant(t, eng), testkit.Context(t)
		f.arm(disk)
		var err error
		for ballast := make([]byte, 512<<10); err == nil && f.count("remove N.sst") == 0; {
			if _, err = eng.Put(ctx, "/ballast", ballast); err == nil {
				err = j.write(ctx, eng, smallWrite)
			}
		}
		if checkBlame(t, err); err != nil {
			checkFenced(t, eng, held, errInjected)
		}
		testkit.OK(t, eng.Close())
		mend(disk)
		j.resume(t, open(t, loneOn(disk)))
	})
}

func TestSnapshotReceiptSurvivesEachDiskFault(t *testing.T) {
	t.Parallel()
	eachFault(t, someCalls, func(t *testing.T, f *fault) {
		c, j := newCluster(t, 1, enginetest.CompactEvery(smallLog))
		late := c.AddObserver()
		c.Stop(late)
		for range 4 {
			testkit.OK(t, j.write(testkit.Context(t), c.Engine(0), 300<<10)) // more than one batch to stage
		}
		awaitTrimmed(t, c.Engine(0), j)

		c.Partition(late)
		config := c.Config(late)
		log := keepLog(&config)
		err := tryMember(t, config, func(eng *engine.Engine) error {
			defer diskOf(config).SetFault(nil)
			f.arm(diskOf(config))
			c.Heal()
			return eng.Sync(testkit.Context(t))
		})
		if checkBlame(t, err); err == nil {
			log.await(t, "caught up by snapshot")
		}
		mend(diskOf(config))
		j.resume(t, c.Engine(0), c.Restart(late))
	})
}

func TestRestoreSurvivesEachDiskFault(t *testing.T) {
	t.Parallel()
	c, written := newCluster(t, 1)
	backup := backupOf(t, c.Engine(0))
	eachFault(t, everyCall, func(t *testing.T, f *fault) {
		disk := memdisk.New()
		f.arm(disk)
		err := engine.Restore(loneOn(disk), bytes.NewReader(backup))
		checkBlame(t, err)
		if disk.SetFault(nil); err != nil {
			testkit.OK(t, engine.Restore(loneOn(disk), bytes.NewReader(backup)))
		}
		mend(disk)
		written.frozen().resume(t, open(t, loneOn(disk)))
	})
}

func TestFailedRecoverLeavesTheDirectoryUsable(t *testing.T) {
	t.Parallel()
	eachFault(t, someCalls, func(t *testing.T, f *fault) {
		disk, j := usedDisk(t, 2)
		f.arm(disk)
		checkBlame(t, engine.Recover(loneOn(disk)))
		mend(disk)
		j.resume(t, open(t, loneOn(disk)))
	})
}

func TestFullDiskStopsOneMemberAndTheOthersCarryOn(t *testing.T) {
	t.Parallel()
	for role, offset := range map[string]int{"leader": 0, "follower": 1} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			c, j := newCluster(t, 3)
			full := (c.Leader() + offset) % 3
			other := c.Engine((full + 1) % 3)
			lost, kept := newTenant(t, c.Engine(full)), newTenant(t, other)
			stop := j.keepWriting(t, other)
			c.FailDisk(full, syscall.ENOSPC)
			checkFenced(t, c.Engine(full), lost, syscall.ENOSPC)
			j.awaitMore(t, 10)
			c.Restart(full)
			lost.awaitGone(t, other)
			testkit.OK(t, stop())
			kept.checkAlive(t, other)
			j.resume(t, c.Engines()...)
		})
	}
}

// The power fails at a call to the disk chosen by chance, which may be in Open,
// and so in the recovery from the last failure.
func TestLoneMemberKeepsAcknowledgedWritesThroughTornCrashes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			chance := rand.New(rand.NewPCG(seed, 0))
			disk, j := usedDisk(t, 1)
			config := loneOn(disk)
			config.Sandbox.LogBudget = smallLog << seed
			for range 20 {
				var left atomic.Int64
				left.Store(chance.Int64N(400))
				disk.SetFault(func(_, _ string) error {
					if left.Add(-1) < 0 {
						return errInjected
					}
					return nil
				})
				err := tryMember(t, config, func(eng *engine.Engine) error {
					stop := j.keepWriting(t, eng)
					var err error
					for err == nil {
						err = j.write(testkit.Context(t), eng, chance.IntN(tree.MaxDataSize>>7))
					}
					if other := stop(); !errors.Is(other, errInjected) {
						return cmp.Or(other, err)
					}
					return err
				})
				testkit.Is(t, err, errInjected)
				disk.SetFault(nil)
				disk.LosePower(chance)
			}
			j.resume(t, open(t, config))
		})
	}
}
