package lock_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func TestLockRequestRetriedThroughALeadersDeathMakesOneEntry(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	for {
		cluster, leader, s := trio(t)
		// The leader hears the request and commits it, but cannot say so.
		cluster.Cut(leader, (leader+1)%3)
		request := start(ctx, lock.NewMutex(s[1], path).Lock)
		testkit.Eventually(t, "the entry commits", func() bool { return children(s[2].Store().View(), path) > 0 })
		answered := children(s[1].Store().View(), path) > 0
		cluster.Crash(leader)
		cluster.Heal()

		grant := request.succeeds(t)
		queue := slices.Collect(lock.Queue(latest(t, s[2]), path))
		wantEqual(t, "entries", len(queue), 1)
		wantEqual(t, "the token", queue[0].Token, grant.Token())
		testkit.OK(t, grant.Unlock(ctx))
		wantEmptyTree(t, s[2])
		if !answered { // else leadership had moved, and the answer was never lost
			return
		}
	}
}

// holdBriefly takes the lock in a session that expires soon after its member falls
// silent. An overloaded machine may end such a session early, so it tries again.
func holdBriefly(t *testing.T, eng *engine.Engine, path string) *lock.Grant {
	t.Helper()
	ctx := testkit.Context(t)
	for {
		s := testkit.Must(eng.NewSession(ctx, session.TTL(2*time.Second)))(t)
		if grant, err := lock.NewMutex(s, path).Lock(ctx); !errors.Is(err, session.ErrExpired) {
			return testkit.Must(grant, err)(t)
		}
	}
}

func TestIsolatedHolderStopsBeforeARivalStarts(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/locks/a", "/mount/a"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			ctx := testkit.Context(t)
			cluster, leader, s := trio(t)
			eng := cluster.Engine(leader)
			testkit.OK(t, eng.Mount(ctx, "/mount"))
			old := holdBriefly(t, eng, path)
			oldCtx := old.Context()
			rival := start(ctx, func(ctx context.Context) (*lock.Grant, error) {
				grant, err := lock.NewMutex(s[1], path).Lock(ctx)
				if err == nil && oldCtx.Err() == nil {
					err = errors.New("two holders")
				}
				return grant, err
			})
			cluster.Partition(leader)
			if token := rival.succeeds(t).Token(); token <= old.Token() {
				t.Fatalf("token %d came after %d", token, old.Token())
			}
			wantEnded(oldCtx, t, session.ErrExpired)
			testkit.Is(t, old.Unlock(ctx), session.ErrExpired)

			cluster.Heal()
			testkit.Is(t, errOf(eng.Multi(ctx, old.Guard(), tree.Put(path+"-result", nil))), tree.ErrFenced)
		})
	}
}

func TestRaftElectionsSpareTheLivingAndDoNotSaveTheDead(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	living := hold(t, s[1])
	livingCtx := living.Context()
	first, second := enqueueWriter(ctx, t, s[2]), enqueueWriter(ctx, t, s[1])
	before := slices.Collect(lock.Queue(latest(t, s[1]), path))
	holdBriefly(t, cluster.Engine(leader), "/locks/dead")
	heir := start(ctx, lock.NewMutex(s[2], "/locks/dead").Lock)

	cluster.Crash(leader)
	for turn, waiting := 0, true; waiting; turn++ {
		next := (leader + 1 + turn%2) % 3
		testkit.OK(t, cluster.Engine(next).MoveLeader(ctx, cluster.Name(next)))
		select {
		case <-heir.done:
			waiting = false
		case <-time.After(500 * time.Millisecond):
		}
	}
	heir.succeeds(t)

	testkit.OK(t, livingCtx.Err())
	wantList(t, "the queue", slices.Collect(lock.Queue(latest(t, s[1]), path)), before...)
	testkit.OK(t, living.Unlock(ctx))
	testkit.OK(t, first.succeeds(t).Unlock(ctx))
	second.succeeds(t)
}

func TestRestartedMemberNeitherInheritsNorBlocksItsLock(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	old := hold(t, s[0])
	waiter := enqueueWriter(ctx, t, s[1])
	cluster.Crash(leader)
	wantEnded(old.Context(), t, enginetest.ErrCrashed)
	waiter.waits(t)

	again := open(t, cluster.Restart(leader))
	heir := waiter.succeeds(t) // long before the TTL
	testkit.Is(t, errOf(lock.NewMutex(again, path).TryLock(ctx)), lock.ErrHeld)
	testkit.OK(t, heir.Unlock(ctx))
	hold(t, again)
}

func TestWaitersLookAgainAfterTheirMemberCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	const budget = 4096
	cluster, leader, s := trio(t, enginetest.CompactEvery(budget))
	eng, behind := cluster.Engine(leader), (leader+1)%3
	mutex := func(s *session.Session, path string) *lock.Grant {
		return testkit.Must(lock.NewMutex(s, path).Lock(ctx))(t)
	}
	released, kept, evicted := hold(t, s[0]), mutex(s[0], "/kept"), mutex(s[1], "/evicted")
	evictedCtx := evicted.Context()
	admitted, blocked := enqueueWriter(ctx, t, s[1]), enqueue(ctx, t, s[1], "/kept", lock.NewMutex(s[1], "/kept").Lock)
	witness := testkit.Must(s[1].Store().Watch(ctx, "/quiet", watch.Node))(t)
	defer witness.Close()

	cluster.Partition(behind)
	testkit.OK(t, released.Unlock(ctx))
	testkit.OK(t, eng.Delete(ctx, evicted.Path(), tree.AnyVersion))
	// The cut must outlast the connection, or that delivers what it has held up.
	for cut := time.Now(); time.Since(cut) < 4*time.Second; time.Sleep(10 * time.Millisecond) {
		testkit.Must(eng.Put(ctx, "/filler", make([]byte, budget)))(t)
	}
	for _, i := range []int{leader, (leader + 2) % 3} {
		testkit.Eventually(t, "the log is trimmed past the absent member", func() bool {
			testkit.Must(eng.Put(ctx, "/filler", make([]byte, budget)))(t)
			shard := cluster.Engine(i).Status().Shards[0]
			return shard.LogBytes < 10*budget && shard.Applied > cluster.Engine(behind).Status().Shards[0].Commit+100
		})
	}
	cluster.Heal()
	testkit.Is(t, errOf(witness.Next(ctx)), watch.ErrLagged)

	admitted.succeeds(t)
	wantEnded(evictedCtx, t, lock.ErrLost)
	blocked.waits(t)
	testkit.OK(t, kept.Unlock(ctx))
	blocked.succeeds(t)
}

// Readers, writers and downgraders on every member give up at random moments.
func TestRandomContentionNeverBreaksExclusion(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	_, _, s := trio(t)
	const writing = 1 << 20
	var inside atomic.Int64
	stay := func(weight int64) {
		if n := inside.Add(weight); n > writing {
			t.Errorf("%d writers and %d readers are inside", n/writing, n%writing)
		}
		time.Sleep(200 * time.Microsecond)
		inside.Add(-weight)
	}
	together(t, 24, func(i int) error {
		random, mutex := rand.New(rand.NewPCG(1, uint64(i))), lock.NewRWMutex(s[i%3], path)
		for granted := 0; granted < 40; {
			take, weight := mutex.RLock, int64(1)
			if random.IntN(4) == 0 {
				take, weight = mutex.Lock, writing
			}
			patience := []time.Duration{time.Duration(random.IntN(5000)) * time.Microsecond, time.Hour}[random.IntN(2)]
			brief, cancel := context.WithTimeout(ctx, patience)
			grant, err := take(brief)
			if cancel(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
				continue
			} else if err != nil {
				return err
			}
			granted++
			if stay(weight); weight == writing && random.IntN(2) == 0 {
				if grant, err = grant.Downgrade(ctx); err != nil {
					return err
				}
				stay(1)
			}
			if err := grant.Unlock(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	wantEmptyTree(t, s[0])
}
