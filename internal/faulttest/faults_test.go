package faulttest

import (
	"context"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/paddock/paddock/engine"
)

// A fault is one thing that a plan can do to a cluster. inject reports false if
// the state of the cluster rules it out.
type fault struct {
	name   string
	weight int
	inject func(n *nemesis, victim int, r *rand.Rand) bool
}

var faults = []fault{
	{"isolate one", 5, (*nemesis).isolate},
	{"split", 2, (*nemesis).split},
	{"cut one way", 3, (*nemesis).cutOneWay},
	{"delay and drop", 4, (*nemesis).degrade},
	{"crash one", 3, (*nemesis).crashOne},
	{"crash unnoticed", 2, (*nemesis).crashUnnoticed},
	{"crash all", 2, (*nemesis).crashAll},
	{"crash and reboot", 2, (*nemesis).reboot},
	{"restart", 3, (*nemesis).restart},
	{"stall disk", 4, (*nemesis).stallDisk},
	{"fail disk", 2, (*nemesis).failDisk},
	{"wipe disk", 3, (*nemesis).wipe},
	{"step clock", 1, (*nemesis).stepClock},
	{"add observer", 2, (*nemesis).addObserver},
	{"promote", 3, (*nemesis).promote},
	{"remove", 3, (*nemesis).remove},
	{"leave", 1, (*nemesis).leave},
	{"move leader", 2, (*nemesis).moveLeader},
	{"mount", 3, (*nemesis).mount},
}

// newUrn returns faults to draw from, each as often as its weight. Half the urns
// have only a few kinds, which then meet in ways that a full urn makes rare.
func newUrn(r *rand.Rand) (urn []*fault) {
	for _, i := range r.Perm(len(faults))[:pick(r, 5, len(faults))] {
		urn = append(urn, slices.Repeat([]*fault{&faults[i]}, faults[i].weight)...)
	}
	return urn
}

func (n *nemesis) isolate(victim int, _ *rand.Rand) bool {
	n.cluster.Partition(victim)
	return true
}

func (n *nemesis) split(victim int, r *rand.Rand) bool {
	n.cluster.Partition(victim, r.IntN(len(n.members)))
	return true
}

// cutOneWay makes the victim deaf or mute, to one member or to all.
func (n *nemesis) cutOneWay(victim int, r *rand.Rand) bool {
	deaf, others := r.IntN(2) == 0, r.Perm(len(n.members))
	for _, other := range others[:pick(r, 1, len(others))] {
		if deaf {
			n.cluster.Cut(other, victim)
		} else {
			n.cluster.Cut(victim, other)
		}
	}
	return true
}

func (n *nemesis) degrade(_ int, r *rand.Rand) bool {
	n.cluster.Degrade(pick(r, between(r, 0, 20), between(r, 50, 300)), pick(r, 0, 0.02, 0.1, 0.3))
	return true
}

func (n *nemesis) crashOne(victim int, _ *rand.Rand) bool {
	n.crash(victim)
	return true
}

// crashUnnoticed leaves the victim's connections open, as a real power cut does.
func (n *nemesis) crashUnnoticed(victim int, r *rand.Rand) bool {
	return n.isolate(victim, r) && n.crashOne(victim, r)
}

func (n *nemesis) crashAll(_ int, r *rand.Rand) bool {
	n.crash(r.Perm(len(n.members))...)
	if r.IntN(2) == 0 {
		n.revive()
	}
	return true
}

func (n *nemesis) reboot(victim int, _ *rand.Rand) bool {
	n.crash(victim)
	n.open(victim)
	return true
}

func (n *nemesis) restart(victim int, _ *rand.Rand) bool {
	n.members[victim].mayStopWith(engine.ErrClosed)
	n.open(victim)
	return true
}

func (n *nemesis) stallDisk(victim int, _ *rand.Rand) bool {
	n.resumes = append(n.resumes, n.cluster.StallDisk(victim))
	return true
}

func (n *nemesis) failDisk(victim int, r *rand.Rand) bool {
	cause := pick(r, syscall.ENOSPC, syscall.EIO)
	n.members[victim].mayStopWith(cause, engine.ErrClosed)
	n.cluster.FailDisk(victim, cause)
	return true
}

func (n *nemesis) wipe(victim int, r *rand.Rand) bool {
	if !n.canSpare(victim) {
		return false
	}
	n.crash(victim)
	n.cluster.Wipe(victim)
	if n.members[victim].wiped = true; r.IntN(2) == 0 {
		n.open(victim)
	}
	return true
}

func (n *nemesis) stepClock(victim int, r *rand.Rand) bool {
	n.cluster.StepClock(victim, pick(r, -time.Hour, time.Hour))
	return true
}

func (n *nemesis) addObserver(int, *rand.Rand) bool {
	if len(n.members) == maxMembers {
		return false
	}
	n.enrol(n.cluster.StartObserver())
	return true
}

func (n *nemesis) promote(_ int, r *rand.Rand) bool {
	if len(n.members) == n.plan.voters {
		n.addObserver(0, r)
	}
	observer := n.plan.voters + r.IntN(len(n.members)-n.plan.voters)
	n.members[observer].mayVote = true
	n.administer("Promote", r, func(ctx context.Context, e *engine.Engine) error { return e.Promote(ctx, n.cluster.Name(observer)) })
	return true
}

func (n *nemesis) remove(victim int, r *rand.Rand) bool {
	if !n.canSpare(victim) {
		return false
	}
	n.members[victim].removed = true
	n.administer("Remove", r, func(ctx context.Context, e *engine.Engine) error { return e.Remove(ctx, n.cluster.Name(victim)) })
	return true
}

func (n *nemesis) leave(victim int, r *rand.Rand) bool {
	if !n.canSpare(victim) {
		return false
	}
	leaver := n.cluster.Engine(victim)
	n.members[victim].removed = true
	n.members[victim].mayStopWith(engine.ErrClosed)
	n.administer("Leave", r, func(ctx context.Context, _ *engine.Engine) error { return leaver.Leave(ctx) })
	return true
}

func (n *nemesis) moveLeader(_ int, r *rand.Rand) bool {
	heir := n.cluster.Name(r.IntN(len(n.members)))
	n.administer("MoveLeader", r, func(ctx context.Context, e *engine.Engine) error { return e.MoveLeader(ctx, heir) })
	return true
}

func (n *nemesis) mount(_ int, r *rand.Rand) bool {
	late := pick(r, n.areas[lastingAreas:]...)
	n.administer("Mount", r, late.mount)
	return true
}
