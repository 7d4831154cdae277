package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

// withSpreadMounts runs a test, on synctest's clock, once three members lead a
// share each of the root and some mounts.
func withSpreadMounts(t *testing.T, mounts int, test func(t *testing.T, c *enginetest.Cluster, leader int)) {
	synctest.Test(t, func(t *testing.T) {
		c := enginetest.NewCluster(t, 3)
		for i := range mounts {
			testkit.OK(t, c.Engine(0).Mount(testkit.Context(t), fmt.Sprint("/m", i)))
		}
		time.Sleep(5 * time.Second)
		test(t, c, c.Leader())
	})
}

func cutApart(c *enginetest.Cluster, a, b int) {
	c.Cut(a, b)
	c.Cut(b, a)
}

func TestUnreachableMountKeepsNoClosedSessionsNodesInTheRoot(t *testing.T) {
	withSpreadMounts(t, 1, func(t *testing.T, c *enginetest.Cluster, leader int) {
		ctx, mountLeader, cutOff := testkit.Context(t), (leader+1)%3, (leader+2)%3
		eng := c.Engine(cutOff)
		equal(t, eng.Status().Shards[1].Leader, c.Name(mountLeader))
		testkit.Must(eng.NewSession(ctx))(t) // keeps the member's renewals going
		first, second := testkit.Must(eng.NewSession(ctx))(t), testkit.Must(eng.NewSession(ctx))(t)
		testkit.Must(eng.Create(ctx, "/held", nil, tree.Ephemeral(second.ID())))(t)

		cutApart(c, cutOff, mountLeader)
		briefly, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		testkit.Is(t, first.Close(briefly), context.DeadlineExceeded)
		testkit.Is(t, second.Close(briefly), context.DeadlineExceeded)
		testkit.Eventually(t, "the node is gone", func() bool { return !testkit.Must(eng.Exists(ctx, "/held"))(t) })
	})
}

func TestOneCutLinkDoesNotKeepLeadersMoving(t *testing.T) {
	withSpreadMounts(t, 4, func(t *testing.T, c *enginetest.Cluster, leader int) {
		terms := func() (all []uint64) {
			for _, shard := range c.Engine(leader).Status().Shards {
				all = append(all, shard.Term)
			}
			return all
		}
		cutApart(c, (leader+1)%3, (leader+2)%3)
		time.Sleep(5 * time.Second)
		settled := terms()
		time.Sleep(10 * time.Second)
		equal(t, terms(), settled)
	})
}

func TestWipedVoterRejoinsManyMountsOverASlowNetwork(t *testing.T) {
	withSpreadMounts(t, 60, func(t *testing.T, c *enginetest.Cluster, leader int) {
		c.Degrade(20*time.Millisecond, 0)
		wiped := (leader + 1) % 3
		c.Wipe(wiped)
		testkit.OK(t, c.Restart(wiped).Sync(testkit.Context(t)))
		testkit.Eventually(t, "it votes again", func() bool {
			return !slices.ContainsFunc(c.Engine(leader).Status().Members, func(m engine.Member) bool { return m.Observer })
		})
	})
}
