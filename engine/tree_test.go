package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func increment(data []byte, _ bool) ([]byte, error) {
	count, _ := strconv.Atoi(string(data))
	return fmt.Append(nil, count+1), nil
}

func TestContainersGoWithTheirLastChild(t *testing.T) {
	c := newTrio(t)
	leader, follower, other := c.roles()
	u := c.on(follower)
	u.create("/never-filled", tree.Container())
	expiring, crashing := u.session(longTTL), c.on(leader).session(longTTL)
	u.create("/locks/a/1", tree.Ephemeral(expiring.ID()), tree.ContainerParents())
	u.create("/locks/b/1", tree.Ephemeral(crashing.ID()), tree.ContainerParents())
	w := c.on(other).watch("/", watch.Subtree)

	c.Crash(leader)
	enginetest.Expire(t, expiring)
	u.expect(w, "deleted /locks/a/1", "deleted /locks/a")
	c.Restart(leader)
	u.expect(w, "deleted /locks/b/1", "deleted /locks/b", "deleted /locks")
	equal(t, c.on(leader).paths(), []string{"/", "/never-filled"})
}

func TestTTLNodeLastsItsTTLAcrossLeaderLossAndClockSteps(t *testing.T) {
	c := newTrio(t)
	c.mount("/m")
	_, follower, _ := c.roles()
	u := c.on(follower)
	const ttl = 1500 * time.Millisecond
	w, start := u.watch("/", watch.Subtree), time.Now()
	u.create("/lasting", tree.TTL(30*time.Minute))
	u.create("/brief", tree.TTL(ttl))
	u.create("/m/brief", tree.TTL(ttl))
	for i := range 3 {
		c.StepClock(i, time.Duration(i*i-2)*time.Hour)
	}
	c.loseLeader()
	for deleted := 0; deleted < 2; {
		if event := testkit.Must(w.Next(u.ctx))(t); event.Type == watch.Deleted {
			deleted++
			require(t, time.Since(start) >= ttl, "%s went after %v", event.Node.Path, time.Since(start))
		}
	}
	equal(t, u.paths(), []string{"/", "/lasting", "/m"})
}

func TestSettingATTLNodeRestartsItsTime(t *testing.T) {
	u := lone(t)
	const ttl = time.Second
	u.create("/beat", tree.TTL(ttl))
	u.create("/half-time", tree.TTL(ttl/2))
	u.awaitGone("/half-time")
	set := time.Now()
	if _, err := u.Set(u.ctx, "/beat", nil, 0); errors.Is(err, tree.ErrNoNode) {
		t.Skip("the machine stalled for half the TTL")
	}
	u.awaitGone("/beat")
	require(t, time.Since(set) >= ttl, "the node went %v after it was set", time.Since(set))
}

func TestTTLNodeWaitsForItsChildren(t *testing.T) {
	c := newTrio(t)
	_, follower, _ := c.roles()
	u := c.on(follower)
	s := u.session(longTTL)
	u.multi(
		tree.Create("/box/outer", nil, tree.TTL(time.Millisecond), tree.ContainerParents()),
		tree.Create("/box/outer/inner", nil, tree.TTL(time.Millisecond)),
		tree.Create("/box/outer/inner/held", nil, tree.Ephemeral(s.ID())),
		tree.Create("/later", nil, tree.TTL(50*time.Millisecond)),
	)
	u.awaitGone("/later")
	c.depose()
	require(t, u.has("/box/outer/inner/held"), "a TTL took a node that has children")
	enginetest.Expire(t, s)
	u.awaitGone("/box")
}

func TestTTLNodesExpireInBulkAndAfterARestart(t *testing.T) {
	t.Parallel()
	c := enginetest.NewCluster(t, 1)
	use(t, c.Engine(0)).multi(slices.Repeat([]tree.Op{
		tree.Create("/box/", nil, tree.Sequential(), tree.TTL(500*time.Millisecond), tree.ContainerParents()),
	}, 2500)...)
	use(t, c.Restart(0)).awaitGone("/box")
}

func TestUpdateCountsEveryCallThroughLeaderLoss(t *testing.T) {
	c := newTrio(t)
	var stop atomic.Bool
	counts, ctx := make([][]int, 9), testkit.Context(t)
	wait := launch(t, len(counts), func(i int) error {
		for len(counts[i]) == 0 || !stop.Load() {
			node, err := c.Engine(i%3).Update(ctx, "/stats/count", increment)
			if err != nil {
				return err
			}
			count, _ := strconv.Atoi(string(node.Data))
			counts[i] = append(counts[i], count)
		}
		return nil
	})
	for range 2 {
		testkit.Must(c.on(0).watch("/stats/count", watch.Node).Next(ctx))(t)
		c.depose()
	}
	stop.Store(true)
	wait()
	all := slices.Sorted(slices.Values(slices.Concat(counts...)))
	for i, count := range all {
		equal(t, count, i+1)
	}
	equal(t, string(c.on(0).get("/stats/count").Data), fmt.Sprint(len(all)))
}

func TestUpdateOnAFollowerIsNotStarvedByTheLeader(t *testing.T) {
	c := newTrio(t)
	leader, follower, _ := c.roles()
	c.Degrade(time.Millisecond, 0)
	var stop atomic.Bool
	busy, u := c.on(leader), c.on(follower)
	defer launch(t, 4, func(int) (err error) {
		for err == nil && !stop.Load() {
			_, err = busy.Update(busy.ctx, "/count", increment)
		}
		return err
	})()
	defer stop.Store(true)
	const updates = 10
	attempts := 0
	for range updates {
		testkit.Must(u.Update(u.ctx, "/count", func(data []byte, exists bool) ([]byte, error) {
			attempts++
			require(t, attempts < 100*updates, "the follower keeps losing")
			return increment(data, exists)
		}))(t)
	}
}

func TestUpdateIsNotFooledByANamesakeOrAStaleView(t *testing.T) {
	c := newTrio(t)
	leader, follower, _ := c.roles()
	u, rival := c.on(follower), c.on(leader)
	u.put("/x", "1")
	node := testkit.Must(u.Update(u.ctx, "/x", func(data []byte, exists bool) ([]byte, error) {
		if string(data) == "1" {
			rival.multi(tree.Delete("/x", 0), tree.Create("/x", []byte("10")))
		}
		return increment(data, exists)
	}))(t)
	equal(t, string(node.Data), "11")

	c.Partition(follower)
	rival.remove("/x")
	stale, gone := errors.New("stale"), errors.New("gone")
	definite(t, errOf(u.Update(u.ctx, "/x", func(_ []byte, exists bool) ([]byte, error) {
		c.Heal()
		return nil, map[bool]error{true: stale, false: gone}[exists]
	})), gone)
	require(t, !u.has("/x"), "a refused update wrote")
}

func TestUpdateFreesItsTurnWhenChangePanics(t *testing.T) {
	u := lone(t)
	func() {
		defer func() { equal(t, recover(), "bug") }()
		_, _ = u.Update(u.ctx, "/x", func([]byte, bool) ([]byte, error) { panic("bug") })
	}()
	equal(t, string(testkit.Must(u.Update(u.ctx, "/x", increment))(t).Data), "1")
}

func TestPagingMovesBetweenMembersWhileTheDirectoryChanges(t *testing.T) {
	c := newTrio(t)
	var want, got []string
	for _, node := range c.on(0).multi(slices.Repeat([]tree.Op{tree.Create("/dir/n", nil, tree.Sequential(), tree.Parents())}, 500)...) {
		want = append(want, node.Name())
	}
	c.on(0).create("/dir/" + want[99] + "/grandchild")
	for page, last := 0, ""; len(got) < len(want); page++ {
		u := c.on(page % 3)
		testkit.OK(t, u.Sync(u.ctx))
		for node := range u.View().ChildrenAfter("/dir", last) {
			if got, last = append(got, node.Name()), node.Name(); len(got)%100 == 0 {
				break
			}
		}
		testkit.OK(t, u.DeleteAll(u.ctx, "/dir/"+last))
		u.create(fmt.Sprint("/dir/behind", page))
		if page == 1 {
			c.loseLeader()
		}
	}
	equal(t, got, want)
}

func TestQuotaHoldsAcrossMembersAndLeaderLossAndIsFreedByExpiry(t *testing.T) {
	c := newTrio(t)
	_, follower, _ := c.roles()
	u, limit := c.on(follower), tree.Quota{Nodes: 11, Bytes: 10}
	u.multi(tree.Create("/q", nil), tree.SetQuota("/q", limit))
	s := u.session(longTTL)
	together(t, 30, func(i int) error {
		_, err := c.Engine(i%3).Create(u.ctx, "/q/", []byte("x"), tree.Sequential(), tree.Ephemeral(s.ID()))
		if errors.Is(err, tree.ErrQuota) {
			return nil
		}
		return err
	})
	c.depose()
	for i := range 3 {
		definite(t, c.on(i).try(tree.Create("/q/more", nil)), tree.ErrQuota)
		definite(t, errOf(c.on(i).Update(u.ctx, "/q", increment)), tree.ErrQuota)
		used, _, _ := c.on(i).View().Usage("/q")
		equal(t, used, limit)
	}
	enginetest.Expire(t, s)
	u.put("/q/more", "0123456789")
}
