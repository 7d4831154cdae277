package lock_test

import (
	"context"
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
)

func TestGoroutinesOfOneSessionExcludeOneAnother(t *testing.T) {
	t.Parallel()
	ctx, _, s := lone(t)
	mutex := lock.NewMutex(s, path)
	var inside atomic.Int32
	var token uint64 // guarded by the lock alone
	together(t, 100, func(int) error {
		grant, err := mutex.Lock(ctx)
		if err != nil {
			return err
		}
		if inside.Add(1) > 1 || grant.Token() <= token {
			t.Errorf("token %d was granted beside or after token %d", grant.Token(), token)
		}
		token = grant.Token()
		time.Sleep(100 * time.Microsecond)
		inside.Add(-1)
		return grant.Unlock(ctx)
	})
	wantEmptyTree(t, s)
}

func TestReadersAndWritersAreAdmittedInOrder(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	_, _, s := trio(t)
	first := enqueueReader(ctx, t, s[0]).succeeds(t)
	second := enqueueReader(ctx, t, s[1]).succeeds(t)
	writer := enqueueWriter(ctx, t, s[2])
	third, fourth := enqueueReader(ctx, t, s[0]), enqueueReader(ctx, t, s[0])
	wantQueue(t, s[0], "RRwrr")

	testkit.OK(t, second.Unlock(ctx))
	writer.waits(t)
	testkit.OK(t, first.Unlock(ctx))
	exclusive := writer.succeeds(t)
	third.waits(t)
	fourth.waits(t)
	wantQueue(t, s[0], "Wrr")

	testkit.OK(t, exclusive.Unlock(ctx))
	third.succeeds(t)
	fourth.succeeds(t)
	wantQueue(t, s[0], "RR")
}

func TestReadersWaitForAnEarlierWriterWhenALaterOneGivesUp(t *testing.T) {
	t.Parallel()
	ctx, _, s := lone(t)
	holder := hold(t, s)
	readers := []*call[*lock.Grant]{enqueueReader(ctx, t, s), enqueueReader(ctx, t, s)}
	impatient, giveUp := context.WithCancel(ctx)
	enqueueWriter(impatient, t, s)
	readers = append(readers, enqueueReader(ctx, t, s), enqueueReader(ctx, t, s))
	giveUp()
	awaitChildren(t, s, path, 5)
	for _, reader := range readers {
		reader.waits(t)
	}
	testkit.OK(t, holder.Unlock(ctx))
	for _, reader := range readers {
		reader.succeeds(t)
	}
}

func TestQueueDescribesItsEntries(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	eng := testkit.Must(engine.Open(engine.Config{InMemory: true, Name: "app-W-0"}))(t)
	defer eng.Close()
	s := open(t, eng)
	grant := testkit.Must(lock.NewRWMutex(s, path).RLock(ctx))(t)
	enqueueWriter(ctx, t, s)
	got := slices.Collect(lock.Queue(eng.View(), path))
	node := testkit.Must(eng.Get(ctx, grant.Path()))(t)
	wantEqual(t, "the holder", got[0], lock.Entry{
		Path: path + "/app-W-0-R-0000000000", Member: "app-W-0", Session: s.ID(),
		Mode: lock.Read, Token: grant.Token(), Joined: node.CreateTime, Held: true,
	})
	wantEqual(t, "the waiter", got[1].Path, path+"/app-W-0-W-0000000001")
}

func TestLockingCostsOneCommitEachWayAndNoRead(t *testing.T) {
	t.Parallel()
	ctx, eng, s := lone(t)
	before := eng.Status().Counters
	cost := func(what string, writes uint64) {
		t.Helper()
		now := eng.Status().Counters
		wantList(t, what+": writes and reads", []uint64{now.Writes - before.Writes, now.Reads - before.Reads}, writes, 0)
		before = now
	}
	holder := hold(t, s)
	cost("a free lock", 1)
	next := start(ctx, lock.NewMutex(s, path).Lock)
	testkit.Eventually(t, "the waiter watches", func() bool { return eng.Status().Watchers > 0 })
	cost("joining", 1)
	testkit.OK(t, holder.Unlock(ctx))
	holder = next.succeeds(t)
	cost("a hand-over", 1)
	testkit.OK(t, holder.Unlock(ctx))
	cost("a release", 1)
}

func TestTryLockLeavesNoEntryAndSeesReleasesElsewhere(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, _, s := trio(t)
	cluster.Degrade(2*time.Millisecond, 0)
	for i := range 20 {
		mine, theirs := lock.NewRWMutex(s[i%3], path), lock.NewRWMutex(s[(i+1)%3], path)
		grant := testkit.Must(mine.TryLock(ctx))(t)
		testkit.Is(t, errOf(theirs.TryLock(ctx)), lock.ErrHeld)
		testkit.Is(t, errOf(theirs.TryRLock(ctx)), lock.ErrHeld)
		wantEqual(t, "entries", children(s[(i+1)%3].Store().View(), path), 1)
		testkit.OK(t, grant.Unlock(ctx))
	}
	for _, s := range s {
		testkit.Must(lock.NewRWMutex(s, path).TryRLock(ctx))(t)
	}
}

func TestCancelledWaitLeavesNoEntry(t *testing.T) {
	t.Parallel()
	t.Run("before its entry commits", func(t *testing.T) {
		cluster, leader, s := trio(t)
		cluster.Partition((leader + 1) % 3)
		brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		start(brief, lock.NewMutex(s[1], path).Lock).fails(t, context.DeadlineExceeded)
		cluster.Heal()
		eng := cluster.Engine((leader + 1) % 3)
		testkit.Eventually(t, "it has joined and left", func() bool { return eng.Status().Counters.Writes == 2 })
		wantQueue(t, s[0], "")
		hold(t, s[2])
	})
	t.Run("while queued without a quorum", func(t *testing.T) {
		ctx := testkit.Context(t)
		cluster, leader, s := trio(t)
		holder := hold(t, s[0])
		impatient, giveUp := context.WithCancel(ctx)
		quitter, next := enqueueWriter(impatient, t, s[1]), enqueueWriter(ctx, t, s[2])
		cluster.Partition((leader + 1) % 3)
		giveUp()
		quitter.fails(t, context.Canceled)
		cluster.Heal()
		awaitChildren(t, s[2], path, 2)
		next.waits(t)
		testkit.OK(t, holder.Unlock(ctx))
		next.succeeds(t)
	})
	t.Run("at the instant of the grant", func(t *testing.T) {
		ctx, _, s := lone(t)
		for i := range 200 {
			holder := hold(t, s)
			impatient, giveUp := context.WithCancel(ctx)
			waiter := enqueueWriter(impatient, t, s)
			time.AfterFunc(time.Duration(i)*time.Microsecond, giveUp)
			testkit.OK(t, holder.Unlock(ctx))
			if <-waiter.done; waiter.err != nil {
				waiter.fails(t, context.Canceled)
			} else {
				testkit.OK(t, waiter.value.Unlock(ctx))
			}
			wantEmptyTree(t, s)
		}
	})
}

func TestWaiterFailsAtOnceWhenItsSessionOrEntryGoes(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, _, s := trio(t)
	holder := hold(t, s[0])
	expired, evicted, patient := enqueueWriter(ctx, t, s[1]), enqueueWriter(ctx, t, s[2]), enqueueWriter(ctx, t, s[2])

	enginetest.Expire(t, s[1])
	expired.fails(t, session.ErrExpired)
	testkit.Is(t, errOf(lock.NewMutex(s[1], "/free").Lock(ctx)), session.ErrExpired)

	entry := slices.Collect(lock.Queue(latest(t, s[0]), path))[1]
	testkit.OK(t, cluster.Engine(0).Delete(ctx, entry.Path, tree.AnyVersion))
	evicted.fails(t, lock.ErrLost)

	patient.waits(t)
	testkit.OK(t, holder.Unlock(ctx))
	patient.succeeds(t)
}

func TestDeletingAWholeLockAdmitsNoWaiter(t *testing.T) {
	t.Parallel()
	ctx, eng, s := lone(t)
	hold(t, s)
	writer, reader := enqueueWriter(ctx, t, s), enqueueReader(ctx, t, s)
	testkit.OK(t, eng.DeleteAll(ctx, path))
	writer.fails(t, lock.ErrLost)
	reader.fails(t, lock.ErrLost)
}

func TestLockWorksAtAnyPath(t *testing.T) {
	t.Parallel()
	ctx, eng, s := lone(t)
	testkit.OK(t, eng.Mount(ctx, "/mount"))
	testkit.Must(eng.Multi(ctx,
		tree.Put("/busy", []byte("kept")),
		tree.Create("/busy/stored-W-", nil, tree.Sequential()),
		tree.Create("/busy/guest-", nil, tree.Sequential(), tree.Ephemeral(s.ID())),
		tree.Create("/busy/m0-W-0000000000", nil, tree.Ephemeral(s.ID())),
	))(t)
	confined := open(t, testkit.Must(eng.Namespace(ctx, "/tenant"))(t))
	places := []struct {
		s    *session.Session
		path string
	}{
		{s, "/"}, {s, "/busy"}, {s, "/mount"}, {s, "/mount/a/b"}, {s, "/nest/inner"}, {s, "/nest"},
		{confined, "/"}, {confined, "/nest"},
	}
	var holders []*lock.Grant // all at once, since none is in another's way
	for _, at := range places {
		holders = append(holders, testkit.Must(lock.NewMutex(at.s, at.path).TryLock(ctx))(t))
	}
	for i, at := range places {
		next := enqueue(ctx, t, at.s, at.path, lock.NewRWMutex(at.s, at.path).Lock)
		next.waits(t)
		testkit.OK(t, holders[i].Unlock(ctx))
		grant := next.succeeds(t)
		testkit.Must(at.s.Store().Multi(ctx, grant.Guard()))(t)
		testkit.OK(t, testkit.Must(grant.Downgrade(ctx))(t).Unlock(ctx))
	}
	wantList(t, "what is left", testkit.Must(eng.Children(ctx, "/"))(t), "busy", "mount", "tenant")
	wantEqual(t, "the node's data", string(testkit.Must(eng.Get(ctx, "/busy"))(t).Data), "kept")
}

func TestRecipesRefuseBadPaths(t *testing.T) {
	t.Parallel()
	ctx, eng, s := lone(t)
	for _, bad := range []string{"", "relative", "/trailing/"} {
		for _, err := range []error{
			errOf(lock.NewMutex(s, bad).Lock(ctx)),
			errOf(lock.NewSemaphore(s, bad, 2).Acquire(ctx)),
			errOf(lock.NewElection(s, bad).Leader(ctx)),
			errOf(lock.All(ctx, s, map[string]lock.Mode{bad: lock.Write})),
			errOf(lock.NewDoubleBarrier(s, bad, 1).Enter(ctx)),
			errOf(lock.NewWorkQueue(s, bad).Take(ctx)),
			errOf(eng.Multi(ctx, lock.NewWorkQueue(s, bad).PutOp(nil))),
			lock.NewBarrier(s, bad).Wait(ctx),
			lock.Lead(ctx, eng, bad, nil, nil),
		} {
			testkit.Is(t, err, tree.ErrBadPath)
		}
	}
	testkit.Is(t, errOf(lock.NewMutex(s, hold(t, s).Path()).Lock(ctx)), tree.ErrEphemeralParent)
}
