package engine_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func TestCursorResumesOnAnyMemberAcrossShards(t *testing.T) {
	c := newTrio(t)
	c.mount("/m")
	leader, follower, other := c.roles()
	u := c.on(leader)
	w := u.watch("/", watch.Subtree)
	s := c.on(follower).own(longTTL, "/m/e")
	u.expect(w, "created /m/e")
	u.multi(tree.Create("/a", nil), tree.Create("/b", nil), tree.Create("/c", nil))
	u.expect(w, "created /a")
	c.Crash(leader)

	// hop goes on from w's cursor, stored as text, on another member.
	hop := func(member int, want string) {
		var cursor watch.Cursor
		testkit.OK(t, cursor.UnmarshalText([]byte(w.Cursor().String())))
		w = c.on(member).watch("/", watch.Subtree, watch.From(cursor))
		u.expect(w, want)
	}
	hop(follower, "created /b")
	hop(other, "created /c")
	enginetest.Expire(t, s)
	hop(follower, "deleted /m/e")
	equal(t, len(queued(t, w)), 0)
}

func TestCacheAndValueRecoverFromASnapshotByThemselves(t *testing.T) {
	c := newTrio(t, enginetest.CompactEvery(smallLog))
	leader, follower, _ := c.roles()
	u, writer := c.on(leader), c.on(follower)
	s := writer.own(longTTL, "/dir/expired")
	for _, name := range []string{"changed", "replaced", "same"} {
		writer.put("/dir/"+name, "1")
	}
	reports := make(chan []watch.Event, 10)
	cache := testkit.Must(watch.NewCache(u.ctx, u, "/dir", watch.Children, watch.OnChange(func(events []watch.Event) { reports <- events })))(t)
	defer cache.Close()
	equal(t, len(<-reports), 5)
	value := testkit.Must(watch.Follow[int](u.ctx, u, "/dir/changed", json.Unmarshal))(t)
	defer value.Close()

	c.Partition(leader)
	enginetest.Expire(t, s)
	writer.remove("/dir/replaced")
	for _, name := range []string{"changed", "changed", "new", "replaced"} {
		writer.put("/dir/"+name, "2")
	}
	c.outrunLog(leader)
	equal(t, value.Get(), 1)
	c.Heal()

	difference := map[string]string{}
	for _, event := range testkit.Receive(t, "the difference", reports) {
		difference[event.Node.Name()] += fmt.Sprint(event.Type, " ")
	}
	equal(t, difference, map[string]string{"changed": "Changed ", "expired": "Deleted ", "new": "Created ", "replaced": "Deleted Created "})
	equal(t, cache.Children("/dir"), writer.dump()[2:6])
	testkit.Eventually(t, "the value has caught up", func() bool { return value.Get() == 2 })

	writer.put("/dir/changed", "not a number")
	testkit.Eventually(t, "the bad value is reported", func() bool { return value.Err() != nil })
	equal(t, value.Get(), 2)
	equal(t, describe(testkit.Receive(t, "the next change", reports)[0]), "changed /dir/changed")
}

func TestValueHasEveryEarlierWriteAfterSync(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), enginetest.NewCluster(t, 3)
	leader := c.Leader()
	writer, reader := c.Engine(leader), c.Engine((leader+1)%3)
	value := testkit.Must(watch.Follow[int](ctx, reader, "/n", json.Unmarshal))(t)
	defer value.Close()
	c.Degrade(time.Millisecond, 0)
	for n := 1; n <= 30; n++ {
		testkit.Must(writer.Put(ctx, "/n", []byte(strconv.Itoa(n))))(t)
		testkit.OK(t, value.Sync(ctx))
		equal(t, value.Get(), n)
		if n%3 == 0 {
			testkit.OK(t, writer.Delete(ctx, "/n", tree.AnyVersion))
			testkit.OK(t, value.Sync(ctx))
			testkit.Is(t, value.Err(), tree.ErrNoNode)
		}
	}
	value.Close()
	testkit.Is(t, value.Sync(ctx), watch.ErrClosed)
}

func TestNoWatchResumesFromAPlaceOutsideItsHistory(t *testing.T) {
	t.Parallel()
	ctx, first, second := testkit.Context(t), enginetest.New(t), enginetest.New(t)
	w := testkit.Must(first.Watch(ctx, "/n", watch.Node))(t)
	defer w.Close()
	_, err := second.Watch(ctx, "/n", watch.Node, watch.From(w.Cursor()))
	testkit.Is(t, err, watch.ErrHistoryGone)

	never := testkit.Must(first.Watch(ctx, "/n", watch.Node, watch.After(math.MaxUint64)))(t)
	defer never.Close()
	testkit.Must(first.Put(ctx, "/n", nil))(t)
	select {
	case <-never.Ready():
		t.Error("an event came after the last revision")
	default:
	}
}
