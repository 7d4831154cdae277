package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func shardPaths(eng *engine.Engine) (paths []string) {
	for _, shard := range eng.Status().Shards {
		paths = append(paths, shard.Path)
	}
	slices.Sort(paths)
	return paths
}

func TestNestedMountsReadAsOneTree(t *testing.T) {
	c := newTrio(t)
	writer, u := c.on(0), c.on(1)
	w := u.watch("/a", watch.Subtree)
	cache := testkit.Must(watch.NewCache(u.ctx, u, "/", watch.Subtree))(t)
	defer cache.Close()
	c.mount("/a/m", "/a/m/x/n")
	for _, path := range []string{"/a/m-", "/a/m/y", "/a/m/x/n/leaf", "/a/m", "/a/m/x/n"} {
		writer.put(path, path)
	}

	want := []string{"/", "/a", "/a/m", "/a/m/x", "/a/m/x/n", "/a/m/x/n/leaf", "/a/m/y", "/a/m-"}
	equal(t, u.paths(), want)
	equal(t, u.children("/a"), []string{"m", "m-"})
	equal(t, u.children("/a/m"), []string{"x", "y"})
	for node := range u.View().ChildrenAfter("/a", "") {
		equal(t, node, writer.get(node.Path))
		equal(t, node.MountPoint, node.Path == "/a/m")
	}
	var events []string
	for _, event := range queued(t, w) {
		events = append(events, describe(event))
	}
	slices.Sort(events) // shards have no order among them
	equal(t, events, []string{
		"changed /a/m", "changed /a/m/x/n", "created /a", "created /a/m", "created /a/m-",
		"created /a/m/x", "created /a/m/x/n", "created /a/m/x/n/leaf", "created /a/m/y",
	})
	initial := u.watch("/", watch.Subtree, watch.Initial())
	for _, node := range u.dump() {
		u.expect(initial, "created "+node.Path)
		testkit.Eventually(t, "the cache has "+node.Path, func() bool {
			cached, held := cache.Get(node.Path)
			return held && string(cached.Data) == string(node.Data)
		})
	}

	writer.remove("/a/m/x/n/leaf")
	testkit.OK(t, c.Engine(2).Unmount(u.ctx, "/a/m/x/n"))
	u.expect(w, "deleted /a/m/x/n/leaf", "deleted /a/m/x/n")
	testkit.Eventually(t, "the cache drops the mount", func() bool { return cache.Len() == len(want)-2 })
}

func TestCrossShardTransactionsChangeNothing(t *testing.T) {
	c := newTrio(t)
	c.mount("/a/m", "/b")
	u := c.on(1)
	u.put("/a/first", "")
	u.put("/a/m/x", "")
	before, w := u.dump(), u.watch("/", watch.Subtree)
	for _, ops := range [][]tree.Op{
		{tree.Put("/plain", nil), tree.Put("/a/m/y", nil)},
		{tree.Put("/b/y", nil), tree.Check("/a/m", tree.AnyVersion)},
		{tree.DeleteAll("/a")},
		{tree.DeleteAll("/a/m")},
		{tree.Delete("/b", tree.AnyVersion)},
	} {
		definite(t, u.try(ops...), engine.ErrCrossShard)
	}
	equal(t, u.dump(), before)
	equal(t, len(queued(t, w)), 0)
}

func TestEphemeralsUnderMountsAreGoneWhenCloseReturns(t *testing.T) {
	c := newTrio(t)
	c.mount("/m", "/m/n")
	for i := range 12 {
		s := c.on(i%3).own(longTTL, "/e", "/m/e")
		u := c.on((i + 1) % 3) // which may not have heard of the session yet
		u.create("/m/n/e", tree.Ephemeral(s.ID()))
		testkit.OK(t, s.Close(u.ctx))
		equal(t, c.on((i+2)%3).paths(), []string{"/", "/m", "/m/n"})
	}
}

func TestEphemeralsThatRaceTheirSessionsEndAreSwept(t *testing.T) {
	c := newTrio(t)
	c.mount("/m")
	u := c.on(0)
	for range 10 {
		s, w := u.session(longTTL), u.watch("/m", watch.Children)
		wait := launch(t, 6, func(i int) (err error) {
			for err == nil {
				_, err = c.Engine(i%3).Create(u.ctx, "/m/", nil, tree.Sequential(), tree.Ephemeral(s.ID()))
			}
			if errors.Is(err, session.ErrExpired) {
				return nil
			}
			return err
		})
		testkit.Must(w.Next(u.ctx))(t)
		testkit.OK(t, s.Close(u.ctx))
		wait()
		testkit.Eventually(t, "no orphan is left", func() bool { return len(u.children("/m")) == 0 })
	}
}

func TestAllMembersMountAtOnceAndAgain(t *testing.T) {
	c := newTrio(t)
	ctx := testkit.Context(t)
	for round := range 2 {
		together(t, 18, func(i int) error {
			eng, path := c.Engine(i%3), fmt.Sprint("/app/m", i/6)
			if err := eng.Mount(ctx, path); err != nil {
				return err
			}
			return errOf(eng.Create(ctx, path+"/", nil, tree.Sequential()))
		})
		c.AwaitReady()
		for i, eng := range c.Engines() {
			equal(t, shardPaths(eng), []string{"/", "/app/m0", "/app/m1", "/app/m2"})
			equal(t, len(c.on(i).children(fmt.Sprint("/app/m", i))), 6*(round+1))
		}
		c.loseLeader()
	}
}

// awaitSettled waits until path is, on every member, a working mount or nothing at all.
func (c trio) awaitSettled(path string) (mounted bool) {
	c.t.Helper()
	for i := range 3 {
		c.on(i).put("/flush", "") // follows whatever the member had in flight
	}
	testkit.Eventually(c.t, path+" has settled", func() bool {
		mounted = c.on(0).has(path)
		for i, eng := range c.Engines() {
			if c.on(i).has(path) != mounted || slices.Contains(shardPaths(eng), path) != mounted {
				return false
			}
		}
		return true
	})
	return mounted
}

// interrupt cancels a call, or crashes its member, once that member has applied
// the given number of entries, and returns the call's error.
func (c trio) interrupt(caller int, entries uint64, crash bool, call func(context.Context, *engine.Engine) error) error {
	c.AwaitReady()
	eng := c.Engine(caller)
	applied := func() (sum uint64) {
		for _, shard := range eng.Status().Shards {
			sum += shard.Applied
		}
		return sum
	}
	c.Degrade(5*time.Millisecond, 0)
	defer c.Heal()
	ctx, cancel := context.WithCancel(testkit.Context(c.t))
	until := applied() + entries
	wait := background(c.t, func() error { defer cancel(); return call(ctx, eng) })
	for ctx.Err() == nil && applied() < until {
		time.Sleep(100 * time.Microsecond)
	}
	if crash {
		c.Crash(caller)
		defer c.Restart(caller)
	}
	cancel()
	return wait()
}

func TestMountAndUnmountAreNeverLeftHalfDone(t *testing.T) {
	for step := range 4 {
		for _, crash := range []bool{false, true} {
			t.Run(fmt.Sprintf("step=%d,crash=%v", step, crash), func(t *testing.T) {
				c := newTrio(t)
				// done interrupts a call, and holds its error against what came of it.
				done := func(mounting bool, call func(context.Context, *engine.Engine) error) bool {
					err := c.interrupt((c.Leader()+step)%3, uint64(step), crash, call)
					done := c.awaitSettled("/m") == mounting
					require(t, errors.Is(err, engine.ErrUnknownOutcome) || done == (err == nil), "done is %v after: %v", done, err)
					return done
				}
				if !done(true, func(ctx context.Context, eng *engine.Engine) error { return eng.Mount(ctx, "/m") }) {
					c.mount("/m")
				}
				token := c.on(0).create("/m/x").Created
				c.on(1).remove("/m/x")
				done(false, func(ctx context.Context, eng *engine.Engine) error { return eng.Unmount(ctx, "/m") })
				require(t, c.on(2).put("/m/x", "").Created > token, "the revision fell")
			})
		}
	}
}

func TestMountIsRefusedWhereItCannotBe(t *testing.T) {
	c := newTrio(t)
	_, follower, _ := c.roles()
	u, eng := c.on(follower), c.Engine(follower)
	c.Degrade(5*time.Millisecond, 0) // so that the leader is the first to learn of a refusal
	u.put("/plain/child", "")
	u.own(longTTL, "/ephemeral")
	u.multi(tree.SetQuota("/plain", tree.Quota{Nodes: 2}))
	before := u.dump()
	for path, cause := range map[string]error{
		"/plain": tree.ErrNodeExists, "/plain/child": tree.ErrNodeExists, "/plain/more": tree.ErrQuota,
		"/ephemeral/m": tree.ErrEphemeralParent, "relative": tree.ErrBadPath,
	} {
		definite(t, eng.Mount(u.ctx, path), cause)
	}
	definite(t, eng.Unmount(u.ctx, "/plain"), engine.ErrNotMounted)
	definite(t, eng.Unmount(u.ctx, "/"), engine.ErrNotMounted)
	definite(t, eng.Unmount(u.ctx, "/missing"), tree.ErrNoNode)
	equal(t, u.dump(), before)
	equal(t, shardPaths(eng), []string{"/"})

	c.mount("/m", "/m/nested")
	definite(t, eng.Unmount(u.ctx, "/m"), tree.ErrNotEmpty)
	u.put("/m/still-writable", "")
}

func TestMountRacingACreateHasOneWinner(t *testing.T) {
	c := newTrio(t)
	u := c.on(0)
	for round := range 12 {
		path := fmt.Sprint("/m", round)
		mounted := background(t, func() error { return c.Engine(1).Mount(u.ctx, path) })
		for range round { // a head start of varying length
			u.has(path)
		}
		createErr := u.try(tree.Create(path, nil))
		mountErr := mounted()
		require(t, (createErr == nil) != (mountErr == nil), "Create: %v; Mount: %v", createErr, mountErr)
		definite(t, errors.Join(createErr, mountErr), tree.ErrNodeExists)
		equal(t, u.get(path).MountPoint, mountErr == nil)
		equal(t, slices.Contains(shardPaths(c.Engine(1)), path), mountErr == nil)
	}
}

func TestRevisionsUnderAPathNeverFallAsItIsMountedAndUnmounted(t *testing.T) {
	c := newTrio(t)
	var last tree.Revision
	churn := func(u user, writes int) {
		for range writes {
			token := u.create("/m/n/lock", tree.ContainerParents()).Created
			require(t, token > last, "token %d follows %d", token, last)
			last = token
			u.remove("/m/n/lock")
		}
	}
	for round := range 3 {
		u, eng := c.on(round), c.Engine((round+1)%3)
		churn(u, 5)
		for _, path := range []string{"/m", "/m/n"} {
			testkit.OK(t, eng.Mount(u.ctx, path))
			churn(u, 10)
		}
		for _, path := range []string{"/m/n", "/m"} {
			testkit.OK(t, eng.Unmount(u.ctx, path))
			churn(u, 1)
		}
		c.loseLeader()
	}
}

func TestWritesRacingUnmountAreNeverLost(t *testing.T) {
	c := newTrio(t)
	u := c.on(0)
	for round := range 12 {
		path := fmt.Sprint("/m", round)
		c.mount(path)
		var stop atomic.Bool
		// These keep entries in flight to the shard, and leave it empty.
		checks := launch(t, 3, func(i int) (err error) {
			for err == nil && !stop.Load() {
				_, err = c.Engine(i).Multi(u.ctx, tree.CheckAbsent(path+"/never"))
			}
			return err
		})
		unmounted := background(t, func() error { return c.Engine(round%3).Unmount(u.ctx, path) })
		for range round { // a head start of varying length
			u.has(path)
		}
		together(t, 3, func(i int) error { return errOf(c.Engine(i).Put(u.ctx, fmt.Sprint(path, "/", i), nil)) })
		err := unmounted()
		stop.Store(true)
		checks()
		if err != nil {
			definite(t, err, tree.ErrNotEmpty)
		}
		equal(t, u.children(path), []string{"0", "1", "2"})
		equal(t, u.get(path).MountPoint, err != nil)
	}
}

func TestLaggingMemberFindsTheRightShard(t *testing.T) {
	for name, call := range map[string]func(u user){
		"read a new mount":     func(u user) { equal(u.t, string(u.get("/new/x").Data), "new") },
		"read a former mount":  func(u user) { equal(u.t, u.children("/old"), []string{"x"}) },
		"read a remount":       func(u user) { equal(u.t, string(u.get("/again/x").Data), "again") },
		"write to a new mount": func(u user) { equal(u.t, u.put("/new/x", "").Version, 1) },
		"write across a former mount": func(u user) {
			equal(u.t, u.multi(tree.Put("/old/x", nil), tree.Put("/y", nil))[0].Version, 1)
		},
		"write across a new mount": func(u user) {
			definite(u.t, u.try(tree.Put("/y", nil), tree.Put("/new/y", nil)), engine.ErrCrossShard)
		},
		"list": func(u user) {
			equal(u.t, u.paths(), []string{"/", "/again", "/again/x", "/new", "/new/x", "/old", "/old/x"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTrio(t)
			c.mount("/old", "/again")
			leader, lagging, _ := c.roles()
			u, eng := c.on(leader), c.Engine(leader)
			c.Partition(lagging)
			testkit.OK(t, errors.Join(eng.Unmount(u.ctx, "/old"), eng.Unmount(u.ctx, "/again"), eng.Mount(u.ctx, "/again"), eng.Mount(u.ctx, "/new")))
			for _, dir := range []string{"old", "again", "new"} {
				u.put("/"+dir+"/x", dir)
			}
			// The call must begin while the routes are stale.
			defer time.AfterFunc(50*time.Millisecond, c.Heal).Stop()
			call(c.on(lagging))
		})
	}
}

func TestLeadersSpreadEvenlyAndAgainAfterARestart(t *testing.T) {
	c := newTrio(t, enginetest.CompactEvery(smallLog))
	c.mount("/1", "/2", "/3", "/4", "/5")
	spread := func() bool {
		led := map[string]int{}
		for _, shard := range c.Engine(0).Status().Shards {
			led[shard.Leader]++
		}
		return led["m0"] == 2 && led["m1"] == 2 && led["m2"] == 2
	}
	testkit.Eventually(t, "leaders have spread", spread)
	c.Stop(1)
	testkit.Eventually(t, "the member leads nothing", func() bool { return !spread() })
	c.Restart(1)
	testkit.Eventually(t, "leaders have spread again", spread)
}
