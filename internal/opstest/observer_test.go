package opstest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/watch"
)

func TestObserverHasTheWholeAPI(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, 3), testkit.Context(t)
	j := s.found()
	voter, observer := s.engines[0], open(t, s.observer("o"))
	j.resume(t, observer, voter)
	awaitMembers(t, voter, "a", "b", "c", "o?")
	testkit.OK(t, observer.Mount(ctx, "/more"))
	held, rival := newTenant(t, observer), newTenant(t, voter)

	for _, home := range []string{"", mount, "/more"} {
		watcher := testkit.Must(observer.Watch(ctx, home+"/news", watch.Node))(t)
		written := testkit.Must(voter.Put(ctx, home+"/news", []byte("fresh")))(t)
		if read := testkit.Must(observer.Get(ctx, written.Path))(t); read.Modified != written.Modified {
			t.Fatalf("read %+v after writing %+v", read, written)
		}
		if event := testkit.Must(watcher.Next(ctx))(t); string(event.Node.Data) != "fresh" {
			t.Fatalf("got event %+v", event)
		}
		watcher.Close()
		grant := testkit.Must(lock.NewMutex(held.Session, home+"/lock").Lock(ctx))(t)
		_, err := lock.NewMutex(rival.Session, home+"/lock").TryLock(ctx)
		testkit.Is(t, err, lock.ErrHeld)
		testkit.OK(t, grant.Unlock(ctx))
	}
	held.checkAlive(t, voter)
	testkit.OK(t, observer.Close())
	held.awaitGone(t, voter)
}

func TestObserversCountInNoQuorum(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	observers := []int{c.AddObserver(), c.AddObserver(), c.AddObserver()}
	c.Crash(1, 2)
	for _, i := range []int{0, observers[0]} {
		testkit.Is(t, j.write(briefly(t), c.Engine(i), smallWrite), context.DeadlineExceeded)
	}
	c.Crash(observers...)
	j.resume(t, c.Restart(1), c.Engine(0))
}

func TestAbsentObserverHoldsBackNoCompaction(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3, enginetest.CompactEvery(smallLog))
	absent := c.AddObserver()
	c.Crash(absent)
	for i := range absent {
		awaitTrimmed(t, c.Engine(i), j)
	}
	j.resume(t, c.Restart(absent))
	checkIdentical(t, c.Engines()...)
}

func TestLapsedObserversAreDroppedAndRejoinWithTheirOldDirectories(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3, enginetest.ObserverLapse(3*time.Second))
	ctx, voter := testkit.Context(t), c.Engine(0)
	testkit.OK(t, voter.Mount(ctx, "/former"))
	observers := []int{c.AddObserver(), c.AddObserver(), c.AddObserver()}
	j.resume(t, c.Engines()...)
	c.Stop(observers[0])
	c.Crash(observers[1:]...)
	awaitMembers(t, voter, "m0", "m1", "m2")

	testkit.OK(t, voter.Unmount(ctx, "/former"))
	testkit.OK(t, voter.Mount(ctx, "/latter"))
	j.fill(t, voter, 4)
	for _, i := range observers {
		j.resume(t, c.Restart(i))
	}
	awaitMembers(t, voter, "m0", "m1", "m2", "m3?", "m4?", "m5?")
	checkIdentical(t, c.Engines()...)
}

func TestObserversJoinAllAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.configure(inPlainText)
	j := s.found()
	var observers []*engine.Engine
	want := []string{"a", "b", "c"}
	for i := range 8 {
		observers, want = append(observers, open(t, s.observer(fmt.Sprint("o", i)))), append(want, fmt.Sprint("o", i, "?"))
	}
	j.resume(t, observers...)
	awaitMembers(t, s.engines[0], want...)
}

// A sole voter commits by itself, before its own disk has the entry.
func TestObserverNeverSeesWhatASoleVoterCanLose(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 1)
	observer := c.Engine(c.AddObserver())
	for _, path := range []string{"/doomed", mount + "/doomed"} {
		c.StallDisk(0)
		_, err := c.Engine(0).Put(briefly(t), path, nil)
		testkit.Is(t, err, engine.ErrUnknownOutcome)
		if testkit.Must(observer.View().Exists(path))(t) {
			t.Fatalf("the observer has %s, which no disk of a voter has", path)
		}
		c.Crash(0)
		j.resume(t, c.Restart(0), observer)
		checkIdentical(t, c.Engines()...)
	}
	stop := j.keepWriting(t, observer)
	for range 10 {
		j.awaitMore(t, 10)
		c.Crash(0)
		c.Restart(0)
	}
	testkit.OK(t, stop())
	j.check(t, c.Engines()...)
	checkIdentical(t, c.Engines()...)
}
