package faulttest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/backoff"
)

// A nemesis carries out a plan, on the test's own goroutine. It remembers what it
// did to each member, and so which reasons each has to stop.
type nemesis struct {
	*trial
	members []*member
	resumes []func() // of stalled disks
}

type member struct {
	runs    []*run
	mayVote bool
	wiped   bool
	removed bool // Remove or Leave has named it, and may take effect at any time
}

// A run is one opening of a member.
type run struct {
	engine  *engine.Engine
	reasons []error // for which it may stop
}

func (m *member) latest() *run { return m.runs[len(m.runs)-1] }

func (m *member) mayStopWith(reasons ...error) {
	m.latest().reasons = append(m.latest().reasons, reasons...)
}

func (n *nemesis) carryOut() {
	for i, round := range n.plan.rounds {
		for _, s := range round.steps {
			time.Sleep(s.after)
			r := rand.New(rand.NewPCG(s.dice, 0))
			victim := r.IntN(len(n.members))
			if leader := n.leader(); s.atLeader && leader >= 0 {
				victim = leader
			}
			n.log.Info("FAULT "+s.fault.name, "victim", n.cluster.Name(victim))
			if s.fault.inject(n, victim, r) {
				n.tally.add("fault: " + s.fault.name)
			} else {
				n.log.Info("FAULT ruled out")
			}
		}
		time.Sleep(round.lasts)
		if i == len(n.plan.rounds)-1 && n.plan.endsIdle {
			n.stopWorking()
		}
		n.mend()
	}
}

// leader returns the member that believes it leads the root shard in the latest
// term, or -1.
func (n *nemesis) leader() int {
	leader, term := -1, uint64(0)
	for i, e := range n.cluster.Engines() {
		if status := e.Status(); status.Leader == status.Name && status.Shards[0].Term > term {
			leader, term = i, status.Shards[0].Term
		}
	}
	return leader
}

func (n *nemesis) mend() {
	n.log.Info("MEND")
	n.cluster.Heal()
	for _, resume := range n.resumes {
		resume()
	}
	n.resumes = nil
	n.revive()
}

// revive opens every member that has stopped or has been given a reason to.
func (n *nemesis) revive() {
	for i, m := range n.members {
		if last := m.latest(); last.engine.Err() != nil || len(last.reasons) > 0 {
			n.open(i)
		}
	}
}

func (n *nemesis) enrol(i int) {
	n.members = append(n.members, &member{mayVote: i < n.plan.voters})
	n.employ(i)
}

func (n *nemesis) employ(i int) {
	e := n.cluster.Engine(i)
	n.members[i].runs = append(n.members[i].runs, &run{engine: e})
	n.startCallers(e, n.cluster.Name(i))
}

func (n *nemesis) open(i int) {
	n.log.Info("OPEN", "member", n.cluster.Name(i))
	_, err := n.cluster.TryRestart(i)
	if errors.Is(err, engine.ErrRemoved) && n.members[i].removed {
		n.cluster.Wipe(i) // as the error advises
		_, err = n.cluster.TryRestart(i)
	}
	if err != nil {
		n.violated(staysUp, "%s does not open: %v", n.cluster.Name(i), err)
		n.t.FailNow()
	}
	n.employ(i)
}

func (n *nemesis) crash(victims ...int) {
	for _, i := range victims {
		n.members[i].mayStopWith(enginetest.ErrCrashed)
	}
	n.cluster.Crash(victims...)
}

// canSpare reports whether the cluster keeps its quorum if the victim's vote is
// lost, along with every other that may be.
func (n *nemesis) canSpare(victim int) bool {
	lost := 0
	for i, m := range n.members {
		if m.mayVote && (i == victim || m.removed || m.wiped && !m.votesAgain()) {
			lost++
		}
	}
	return lost <= (n.plan.voters-1)/2
}

func (m *member) votesAgain() bool {
	status := m.latest().engine.Status()
	return status.Ready && !slices.ContainsFunc(status.Members, func(other engine.Member) bool {
		return other.Name == status.Name && other.Observer
	})
}

// administer makes a call in the background, through one member after another,
// until it succeeds or an operator would give up.
func (n *nemesis) administer(name string, r *rand.Rand, call func(context.Context, *engine.Engine) error) {
	r = rand.New(rand.NewPCG(r.Uint64(), 0))
	n.callers.Go(func() {
		for range 5 {
			ctx, cancel := context.WithTimeout(n.working, time.Second)
			err := call(ctx, pick(r, n.cluster.Engines()...))
			cancel()
			if n.log.Info("CALL "+name, "error", err); err == nil {
				n.tally.add("completed: " + name)
				return
			}
			if !backoff.Sleep(n.working, 100*time.Millisecond, nil) {
				return
			}
		}
	})
}

// checkStops finds the runs that ended for a reason that the plan did not give.
func (n *nemesis) checkStops() {
	for i, m := range n.members {
		for _, r := range m.runs {
			err := r.engine.Err()
			given := slices.ContainsFunc(r.reasons, func(reason error) bool { return errors.Is(err, reason) })
			if err != nil && !given && (!m.removed || !errors.Is(err, engine.ErrRemoved)) {
				n.violated(staysUp, "%s stopped: %v", n.cluster.Name(i), err)
			}
		}
	}
}
