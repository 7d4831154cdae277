package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// sturdyTTL is short enough to wait out, and long enough for a slow election.
const sturdyTTL = 10 * time.Second

// outlast waits, by the cluster's own timers, until d has passed.
func (u user) outlast(d time.Duration) {
	u.t.Helper()
	u.awaitGone(u.create("/timer-", tree.Sequential(), tree.TTL(d)).Path)
}

func (u user) stillOwns(s *session.Session, path string) {
	u.t.Helper()
	testkit.OK(u.t, context.Cause(s.Context()))
	equal(u.t, u.get(path).Owner, s.ID())
}

func TestElectionsEndNoSession(t *testing.T) {
	c := newTrio(t)
	var sessions []*session.Session
	for i := range 3 {
		sessions = append(sessions, c.on(i).own(sturdyTTL, "/"+c.Name(i)))
	}
	for range 3 {
		c.depose()
		c.on(0).outlast(sturdyTTL / 3)
	}
	for i, s := range sessions {
		c.on(0).stillOwns(s, "/"+c.Name(i))
	}
}

func TestStalledLeaderExpiresNoSessionThatRenewedElsewhere(t *testing.T) {
	c := newTrio(t)
	leader, follower, other := c.roles()
	u := c.on(follower)
	s := u.own(sturdyTTL, "/held")
	own := c.on(leader).own(sturdyTTL, "/stalled")
	resume := c.StallDisk(leader)
	u.awaitGone("/stalled")
	testkit.Is(t, context.Cause(own.Context()), session.ErrExpired)
	u.outlast(time.Second) // by now the stalled leader takes every session for lapsed
	resume()

	c.on(leader).create("/awake")
	testkit.OK(t, c.Engine(other).MoveLeader(u.ctx, c.Name(leader)))
	u.outlast(time.Second)
	u.stillOwns(s, "/held")
}

func TestDeadSessionExpiresThoughTheLeaderKeepsMoving(t *testing.T) {
	c := newTrio(t)
	const ttl = 2 * time.Second
	u := c.on(0)
	live := u.own(sturdyTTL, "/live")
	c.on(2).own(ttl, "/dead")
	c.Crash(2)
	// No leader lasts a TTL, so the session would never end if each timed it anew.
	pace := time.NewTicker(ttl / 4)
	defer pace.Stop()
	for move := 0; u.has("/dead"); move++ {
		require(t, move < 12, "the session has outlived three TTLs")
		testkit.OK(t, c.Engine(0).MoveLeader(u.ctx, c.Name(move%2)))
		<-pace.C
	}
	u.stillOwns(live, "/live")
}

func TestWallClockStepsNeitherEndNorProlongSessions(t *testing.T) {
	c := newTrio(t)
	leader, follower, doomed := c.roles()
	u := c.on(follower)
	live := u.own(sturdyTTL, "/live")
	c.StepClock(leader, time.Hour)
	c.StepClock(doomed, time.Hour)
	stamp := c.on(leader).create("/stamp").CreateTime
	require(t, time.Until(stamp) > time.Hour/2, "the clock did not step: %v", stamp)
	c.on(doomed).own(time.Second, "/dead")
	c.Crash(doomed)
	c.StepClock(leader, -2*time.Hour)
	c.StepClock(follower, -time.Hour)
	u.awaitGone("/dead")
	u.stillOwns(live, "/live")
}

func TestRestartEndsTheEarlierRunsSessionsAndNoOthers(t *testing.T) {
	c := newTrio(t)
	c.mount("/locks")
	leader, follower, _ := c.roles()
	bystander := c.on(follower).own(longTTL, "/members/b")
	for range 2 {
		// Nothing of the last run may be in the way, with no wait after NewSession.
		s := c.on(leader).own(longTTL, "/members/a", "/locks/held")
		c.Crash(leader)
		testkit.Is(t, context.Cause(s.Context()), enginetest.ErrCrashed)
		c.Restart(leader)
		definite(t, c.on(leader).try(tree.Create("/late", nil, tree.Ephemeral(s.ID()))), session.ErrExpired)
	}
	c.on(follower).awaitGone("/locks/held") // though the member has opened no session
	equal(t, c.on(follower).children("/members"), []string{"b"})
	c.on(follower).stillOwns(bystander, "/members/b")
}

func TestEngineCloseEndsItsSessionsBeforeItReturns(t *testing.T) {
	c := newTrio(t)
	c.mount("/m")
	for i := range 3 {
		c.on(i).own(longTTL, "/mine", "/m/mine")
		c.Stop(i)
		equal(t, c.on((i+1)%3).paths(), []string{"/", "/m"})
		c.Restart(i)
		c.AwaitReady()
	}
}

func TestCutOffHolderLearnsOfExpiryBeforeOthersSeeIt(t *testing.T) {
	c := newTrio(t)
	c.mount("/m")
	leader, follower, _ := c.roles()
	cut, u := c.on(leader), c.on(follower)
	patient := cut.own(longTTL, "/patient")
	w := u.watch("/held", watch.Node)
	s := cut.own(4*time.Second, "/held", "/m/held")
	c.Partition(leader)
	u.expect(w, "created /held", "deleted /held")
	testkit.Is(t, context.Cause(s.Context()), session.ErrExpired)
	u.awaitGone("/m/held")

	c.Heal()
	for _, path := range []string{"/again", "/m/again"} {
		testkit.OK(t, cut.Sync(u.ctx))
		definite(t, cut.try(tree.Create(path, nil, tree.Ephemeral(s.ID()))), session.ErrExpired)
	}
	cut.stillOwns(patient, "/patient")
	equal(t, c.Engine(leader).Status().Counters.ExpiredSessions, 1)
}

func TestSessionThatEndedHereIsNotKeptByItsMembersRenewals(t *testing.T) {
	c := newTrio(t)
	u := c.on(0)
	patient := u.own(longTTL, "/patient")
	s := u.own(time.Second, "/held")
	c.Crash(1, 2)
	testkit.Receive(t, "the session to end", s.Context().Done())
	c.Restart(1)
	u.awaitGone("/held")
	u.stillOwns(patient, "/patient")
}

func TestAbandonedNewSessionLeavesNoSession(t *testing.T) {
	c := newTrio(t)
	leader, follower, _ := c.roles()
	u := c.on(follower)
	kept := u.session(longTTL)
	resume := c.StallDisk(leader)
	resumeOwn := c.StallDisk(follower)
	testkit.Is(t, errOf(u.NewSession(briefly(t), session.TTL(longTTL))), context.DeadlineExceeded)
	resume()
	resumeOwn()
	u.create("/after")
	testkit.Eventually(t, "one session is left", func() bool { return len(c.Engine(follower).Sessions()) == 1 })
	equal(t, c.Engine(follower).Sessions()[0].ID, kept.ID())
}

func TestSessionIDsAreNeverReusedAfterPowerLoss(t *testing.T) {
	c := newTrio(t, enginetest.CompactEvery(smallLog))
	var last tree.SessionID
	for round := range 3 {
		u := c.on(round)
		s := u.own(longTTL, fmt.Sprint("/", round))
		require(t, s.ID() > last, "session %d follows %d", s.ID(), last)
		last = s.ID()
		testkit.OK(t, s.Close(u.ctx))
		u.put("/filler", string(make([]byte, 2*smallLog)))
		c.Crash(0, 1, 2)
		for i := range 3 {
			c.Restart(i)
		}
	}
}
