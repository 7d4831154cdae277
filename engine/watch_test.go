package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func TestEventIsQueuedBeforeItsCallReturns(t *testing.T) {
	c := newTrio(t)
	c.mount("/m")
	var users []user
	var watchers []*watch.Watcher
	var paths []string
	for i := range 12 {
		u, path := c.on(i%3), fmt.Sprint([]string{"/n", "/m/n"}[i%2], i)
		users, watchers, paths = append(users, u), append(watchers, u.watch(path, watch.Node)), append(paths, path)
	}
	together(t, len(users), func(i int) error {
		for u, round := users[i], 0; round < 100; round++ {
			node, err := u.Put(u.ctx, paths[i], fmt.Append(nil, round))
			if err != nil {
				return err
			}
			select {
			case <-watchers[i].Ready():
			default:
				return fmt.Errorf("no event for %+v", node)
			}
			if event, _ := watchers[i].Next(u.ctx); event.Revision != node.Modified || string(event.Node.Data) != string(node.Data) {
				return fmt.Errorf("%+v is not the event for %+v", event, node)
			}
		}
		return nil
	})
}

func TestWatchStartsAfterEveryFinishedWrite(t *testing.T) {
	c := newTrio(t)
	leader, follower, _ := c.roles()
	c.Partition(follower)
	c.on(leader).create("/before")
	c.Heal()
	w := c.on(follower).watch("/", watch.Subtree)
	c.on(leader).create("/after")
	c.on(follower).expect(w, "created /after")
}

func TestSnapshotCatchUpTellsWatchers(t *testing.T) {
	c := newTrio(t, enginetest.CompactEvery(smallLog))
	leader, absent, _ := c.roles()
	u, writer := c.on(absent), c.on(leader)
	u.put("/dir/changed", "old")
	w := u.watch("/dir", watch.Subtree)
	u.create("/dir/deleted")
	s := u.own(longTTL, "/mine")
	c.Partition(absent)
	writer.put("/dir/changed", "new")
	writer.remove("/dir/deleted")
	c.outrunLog(absent)
	c.Heal()

	u.expect(w, "created /dir/deleted")
	testkit.Is(t, errOf(w.Next(u.ctx)), watch.ErrLagged)
	testkit.Is(t, errOf(u.Watch(u.ctx, "/dir", watch.Subtree, watch.From(w.Cursor()))), watch.ErrHistoryGone)
	u.expect(u.watch("/dir", watch.Subtree, watch.Initial()), "created /dir", "created /dir/changed", "synced")
	writer.expect(writer.watch("/dir", watch.Subtree, watch.From(w.Cursor())), "changed /dir/changed", "deleted /dir/deleted")
	equal(t, u.dump(), writer.dump())
	u.stillOwns(s, "/mine")
}

func TestStalledWatcherCostsBoundedMemoryAndSeesAnUnbrokenPrefix(t *testing.T) {
	u := use(t, open(t, engine.Config{Dir: t.TempDir()}))
	stalled, reading := u.watch("/x", watch.Node), u.watch("/x", watch.Node)
	const batch = 1000
	writes, before := scaled(200_000, 1_000_000), liveHeap()
	ops := slices.Repeat([]tree.Op{tree.Put("/x", make([]byte, 1000))}, batch)
	for written := 0; written < writes; written += batch {
		testkit.Must(u.Multi(t.Context(), ops...))(t)
		events := queued(t, reading)
		equal(t, len(events), batch)
		equal(t, events[0].Node.Version, int64(written))
	}
	grown := liveHeap() - before
	require(t, grown < 150<<20, "the heap grew by %d MiB", grown>>20)

	var seen int64
	for event, err := range stalled.Events(testkit.Context(t)) {
		if err != nil {
			testkit.Is(t, err, watch.ErrLagged)
			break
		}
		require(t, event.Node.Version == seen, "version %d came in place of %d", event.Node.Version, seen)
		seen++
	}
	require(t, seen > 0 && seen%batch == 0, "%d events are not whole transactions", seen)
}

func TestResumingAtTheEdgeOfHistoryNeverSkipsADelete(t *testing.T) {
	t.Parallel()
	c := enginetest.NewCluster(t, 1)
	u := use(t, c.Engine(0))
	u.create("/dir/gone", tree.Parents())
	u.remove("/dir/gone")
	deleted := u.View().Revision("/")
	u.create("/dir/next")
	u.create("/dir/last")
	due := []string{"deleted /dir/gone", "created /dir/next", "created /dir/last"}

	// resumable counts the revisions around the delete from which a watch starts.
	resumable := func() (count int) {
		for i := range due {
			w, err := u.Watch(u.ctx, "/dir", watch.Children, watch.After(deleted-1+tree.Revision(i)))
			if !errors.Is(err, watch.ErrHistoryGone) {
				testkit.OK(t, err)
				u.expect(w, due[i:]...)
				equal(t, len(queued(t, w)), 0)
				w.Close()
				count++
			}
		}
		return count
	}
	equal(t, resumable(), len(due))
	c.Crash(0)
	u = use(t, c.Restart(0))
	resumable()
	u = use(t, c.Restart(0))
	resumable()

	// Large nodes put the edge of the history between two revisions at a time.
	u.remove("/dir/next")
	u.remove("/dir/last")
	large := strings.Repeat("x", tree.MaxDataSize)
	u.put("/dir/gone", large)
	u.remove("/dir/gone")
	deleted = u.View().Revision("/")
	u.put("/dir/next", large)
	u.put("/dir/last", large)
	var counts []int
	for len(counts) == 0 || counts[len(counts)-1] > 0 {
		counts = append(counts, resumable())
		u.put("/filler", large[:len(large)/4])
	}
	equal(t, slices.Compact(counts), []int{3, 2, 1, 0})
	u = use(t, c.Restart(0))
	resumable()
}

func TestResumingOnALaggingMemberGivesOnlyLaterEvents(t *testing.T) {
	c := newTrio(t)
	leader, lagging, _ := c.roles()
	u, behind := c.on(leader), c.on(lagging)
	source := u.watch("/", watch.Subtree)
	c.Partition(lagging)
	u.create("/a")
	read := u.create("/b").Created
	u.expect(source, "created /a", "created /b")
	watchers := []*watch.Watcher{
		behind.watch("/", watch.Subtree, watch.After(read), watch.Local()),
		behind.watch("/", watch.Subtree, watch.From(source.Cursor()), watch.Local()),
	}
	u.create("/c")
	c.Heal()
	watchers = append(watchers, behind.watch("/", watch.Subtree, watch.After(read)))
	behind.create("/d")
	for _, w := range watchers {
		u.expect(w, "created /c", "created /d")
		equal(t, len(queued(t, w)), 0)
	}
}
