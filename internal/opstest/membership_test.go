package opstest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
)

// onceLive repeats a change that is refused only because a peer was slow to be heard.
func onceLive(t *testing.T, change func(context.Context) error) {
	t.Helper()
	var err error
	testkit.Eventually(t, "the change is accepted", func() bool {
		err = change(testkit.Context(t))
		return !errors.Is(err, engine.ErrQuorum) && !errors.Is(err, engine.ErrNotCaughtUp)
	})
	testkit.OK(t, err)
}

func remove(t *testing.T, by *engine.Engine, name string) {
	t.Helper()
	onceLive(t, func(ctx context.Context) error { return by.Remove(ctx, name) })
}

func moveLeader(t *testing.T, by *engine.Engine, name string) {
	t.Helper()
	onceLive(t, func(ctx context.Context) error { return by.MoveLeader(ctx, name) })
}

func TestPromotedObserverVotesInEveryShard(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 2)
	ctx, promoted := testkit.Context(t), c.AddObserver()
	testkit.Is(t, c.Engine(0).Promote(ctx, "nobody"), engine.ErrNoMember)
	c.Stop(promoted)
	testkit.Is(t, c.Engine(0).Promote(ctx, "m2"), engine.ErrNotCaughtUp)
	awaitMembers(t, c.Engine(0), "m0", "m1", "m2?")

	j.check(t, c.Restart(promoted))
	for range 2 {
		testkit.OK(t, c.Engine(0).Promote(ctx, "m2"))
	}
	awaitMembers(t, c.Engine(1), "m0", "m1", "m2")
	c.Crash(0, promoted) // with its own promotion still to replay
	j.resume(t, c.Restart(promoted), c.Engine(1))
}

func TestObserverThatIsBehindGetsNoVote(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 1)
	voter, behind := c.Engine(0), c.AddObserver()
	resume := c.StallDisk(behind)
	j.fill(t, voter, 1200)
	testkit.Eventually(t, "the observer knows its lag", func() bool {
		return memberSeenBy(c.Engine(behind), "m1").Lag > 1100 && memberSeenBy(voter, "m1").Lag > 1100
	})
	testkit.Is(t, voter.Promote(testkit.Context(t), "m1"), engine.ErrNotCaughtUp)
	resume()
	j.check(t, c.Engine(behind))

	// One that is only a little behind is accepted, but not counted on yet.
	resume = c.StallDisk(behind)
	j.fill(t, voter, 10)
	testkit.Is(t, voter.Promote(briefly(t), "m1"), context.DeadlineExceeded)
	j.resume(t, voter)
	resume()
	testkit.OK(t, voter.Promote(testkit.Context(t), "m1"))
	awaitMembers(t, voter, "m0", "m1")
}

func TestRemoveRefusesToLoseTheQuorum(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	ctx, eng := testkit.Context(t), c.Engine(0)
	held := newTenant(t, eng)
	testkit.Is(t, eng.Remove(ctx, "nobody"), engine.ErrNoMember)
	c.Crash(2)
	awaitLive(t, eng, false, "m2")
	testkit.Is(t, eng.Remove(ctx, "m1"), engine.ErrQuorum)
	testkit.Is(t, eng.Leave(ctx), engine.ErrQuorum)
	awaitMembers(t, eng, "m0", "m1", "m2")

	remove(t, eng, "m2")
	remove(t, eng, "m1")
	testkit.Is(t, stopped(t, c.Engine(1)), engine.ErrRemoved)
	testkit.Is(t, eng.Remove(ctx, "m0"), engine.ErrQuorum)
	j.resume(t, eng)
	held.checkAlive(t, eng)
}

// Were the live voter to go first from any shard, that would need the dead one's vote.
func TestOverlappingRemovalsKeepEveryShardsQuorum(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	ctx, eng := testkit.Context(t), c.Engine(0)
	for i := range 16 {
		testkit.OK(t, eng.Mount(ctx, fmt.Sprint("/more", i)))
	}
	c.AwaitReady()
	c.Crash(2)
	c.Degrade(2*time.Millisecond, 0)
	first := make(chan error)
	go func() { first <- eng.Remove(ctx, "m2") }()
	remove(t, eng, "m1")
	if err := <-first; !errors.Is(err, engine.ErrQuorum) {
		testkit.OK(t, err)
	}
	j.resume(t, eng)
}

func TestRemovedVoterStopsAndIsRefusedUntilEmptied(t *testing.T) {
	t.Parallel()
	for name, seats := range map[string]struct{ by, whom int }{
		"follower": {0, 1}, "leader": {1, 0}, "leader by itself": {0, 0}, "follower by itself": {1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, j := newCluster(t, 3)
			moveLeader(t, c.Engine(0), "m0")
			held, stop := newTenant(t, c.Engine(seats.whom)), j.keepWriting(t, c.Engine(2))
			remove(t, c.Engine(seats.by), c.Name(seats.whom))
			testkit.Is(t, stopped(t, c.Engine(seats.whom)), engine.ErrRemoved)
			testkit.Receive(t, "its session to be cancelled", held.Context().Done())
			awaitMembers(t, c.Engine(2), c.Name(1-seats.whom), "m2")
			c.Stop(seats.whom)
			testkit.Is(t, refusal(t, c.Config(seats.whom)), engine.ErrRemoved)

			c.Wipe(seats.whom)
			c.Restart(seats.whom)
			awaitMembers(t, c.Engine(2), "m0", "m1", "m2")
			testkit.OK(t, stop())
			j.resume(t, c.Engines()...)
		})
	}
}

func TestMemberRemovedInItsAbsenceLearnsOfIt(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	observer := c.AddObserver()
	c.Crash(2, observer)
	remove(t, c.Engine(0), "m2")
	remove(t, c.Engine(0), "m3")
	testkit.Is(t, refusal(t, c.Config(2)), engine.ErrRemoved)
	j.resume(t, c.Restart(observer))
	awaitMembers(t, c.Engine(0), "m0", "m1", "m3?")
}

func TestLeaveEndsSessionsAndShrinksTheCluster(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	observer := c.AddObserver()
	moveLeader(t, c.Engine(0), "m0")
	stayer := c.Engine(2)
	kept, stop := newTenant(t, stayer), j.keepWriting(t, stayer)
	for _, leaver := range []int{observer, 0, 1} {
		held := newTenant(t, c.Engine(leaver))
		onceLive(t, c.Engine(leaver).Leave)
		testkit.Is(t, context.Cause(held.Context()), engine.ErrRemoved)
		testkit.Receive(t, "the member to stop", c.Engine(leaver).Done())
		held.awaitGone(t, stayer)
	}
	awaitMembers(t, stayer, "m2")
	testkit.OK(t, stop())
	kept.checkAlive(t, stayer)
	c.Crash(2)
	j.resume(t, c.Restart(2))
}

func TestMoveLeader(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	ctx, observer := testkit.Context(t), c.AddObserver()
	stop := j.keepWriting(t, c.Engine(1))
	for by, eng := range c.Engines() {
		heir := (c.Leader() + 1 + by%2) % 3
		moveLeader(t, eng, c.Name(heir))
		if leader := c.Leader(); leader != heir {
			t.Fatalf("m%d leads, and not m%d", leader, heir)
		}
	}
	testkit.OK(t, stop())
	testkit.Is(t, c.Engine(0).MoveLeader(ctx, "nobody"), engine.ErrNoMember)
	testkit.Is(t, c.Engine(0).MoveLeader(ctx, c.Name(observer)), engine.ErrNoMember)
	c.Crash(2)
	awaitLive(t, c.Engine(0), false, "m2")
	testkit.Is(t, c.Engine(0).MoveLeader(ctx, "m2"), engine.ErrNotCaughtUp)
}

func TestLoneMemberGrowsIntoAClusterAndShrinksAgain(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"", "a"} {
		t.Run(fmt.Sprintf("named %q", name), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 3)
			lone := open(t, engine.Config{Dir: s.configs[0].Dir, Name: name})
			j := newJournal(t, lone)
			testkit.OK(t, lone.Close())

			s.startAll()
			awaitMembers(t, s.engines[1], "a", "b", "c")
			s.stop(0)
			j.resume(t, s.engines[1:]...)
			s.restart(0)
			onceLive(t, s.engines[1].Leave)
			remove(t, s.engines[0], "c")
			s.stopAll()
			lone = open(t, engine.Config{Dir: s.configs[0].Dir, Name: "a"})
			j.resume(t, lone)
			awaitMembers(t, lone, "a")
		})
	}
}

func TestPeerThatNeverStartsCostsALoneMemberNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	lone := engine.Config{Dir: s.configs[0].Dir, Name: "a"}
	eng := open(t, lone)
	j := newJournal(t, eng)
	testkit.OK(t, eng.Close())
	j.resume(t, s.start(0))
	awaitMembers(t, s.engines[0], "a")
	s.stop(0)
	j.resume(t, open(t, lone))
}

func TestWipedVotersRejoinWithUnchangedConfig(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3, enginetest.CompactEvery(smallLog))
	stop := j.keepWriting(t, c.Engine(c.AddObserver()))
	for i := range 3 { // until no founder's disk is left
		c.Wipe(i)
		j.check(t, c.Restart(i))
		awaitMembers(t, c.Engine(i), "m0", "m1", "m2", "m3?")
	}
	testkit.OK(t, stop())
	c.Wipe(3)
	j.resume(t, c.Restart(3))
	awaitMembers(t, c.Engine(0), "m0", "m1", "m2", "m3?")
	checkIdentical(t, c.Engines()...)
}

// The write is on m0 and m1 alone. Were the wiped m1 to vote, m2 would lead without it.
func TestWipedVoterNeverVotesAsItsFormerSelf(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	c.Crash(2)
	j.fill(t, c.Engine(0), 4)
	c.Crash(0)
	c.Wipe(1)
	awaitProblem(t, c.Restart(2), "no quorum", "m0", "m1")
	awaitProblem(t, c.Restart(1), "waiting to be admitted", "no quorum")
	testkit.Is(t, c.Engine(2).Sync(briefly(t)), context.DeadlineExceeded)
	c.Restart(0)
	j.resume(t, c.Engines()...)
}

func TestTwoWipedVotersFoundNoRivalCluster(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	before := contents(c.Engine(2))
	c.Stop(2)
	for i := range 2 {
		c.Wipe(i)
	}
	c.Restart(1)
	awaitProblem(t, c.Restart(0), "waiting for founders m2")
	c.Restart(2)
	for _, eng := range c.Engines() {
		awaitProblem(t, eng, "no quorum", "engine.Recover")
		testkit.Is(t, j.write(briefly(t), eng, smallWrite), context.DeadlineExceeded)
	}
	if after := contents(c.Engine(2)); len(after) != len(before) {
		t.Fatalf("the survivor had %d nodes, and has %d", len(before), len(after))
	}
	c.Stop(2)
	testkit.OK(t, engine.Recover(c.Config(2)))
	c.Restart(2)
	j.resume(t, c.Engines()...)
	awaitMembers(t, c.Engine(0), "m0", "m1", "m2")
}

func TestMemberRestartedInIsolationFoundsNothing(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	c.Partition(0)
	c.Stop(0)
	alone := c.Config(0)
	alone.Peers, alone.Addr, alone.Listen = nil, "", ""
	testkit.Is(t, refusal(t, alone), engine.ErrWrongDirectory)
	awaitProblem(t, c.Restart(0), "no quorum", "m1, m2")
	testkit.Is(t, j.write(briefly(t), c.Engine(0), smallWrite), context.DeadlineExceeded)
	j.resume(t, c.Engines()[1:]...)
	c.Heal()
	j.resume(t, c.Engines()...)
}
