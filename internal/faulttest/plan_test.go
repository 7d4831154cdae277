package faulttest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A plan is all that a seed decides: the cluster, and the faults that befall it.
type plan struct {
	seed              uint64
	voters, observers int
	logBudget         uint64
	clockRates        []float64
	tornWrites        bool
	rounds            []round
	// endsIdle stops the callers before the last mend, so that no traffic helps
	// the cluster to recover.
	endsIdle bool
}

// A round injects faults on top of one another, lets them last, and mends them.
type round struct {
	steps []step
	lasts time.Duration
}

type step struct {
	after time.Duration
	fault *fault
	// The victim is whoever leads at the time, or else picked by the dice, which
	// also give the fault its details.
	atLeader bool
	dice     uint64
}

const (
	planLength = 2500 * time.Millisecond // no round begins after this
	maxMembers = 6
	maxDrift   = 0.05 // either way, so that two clocks differ by up to a tenth
)

func newPlan(seed uint64) plan {
	r := rand.New(rand.NewPCG(seed, 0))
	p := plan{
		seed: seed, voters: pick(r, 1, 2, 3, 3, 3, 3, 3, 3, 3, 5), observers: pick(r, 0, 0, 1),
		logBudget: pick[uint64](r, 512, 1<<10, 4<<10, 1<<20), tornWrites: r.IntN(4) > 0, endsIdle: r.IntN(2) == 0,
	}
	drift := pick(r, 0, maxDrift)
	for range maxMembers {
		p.clockRates = append(p.clockRates, 1+pick(r, -drift, 0, drift))
	}
	urn := newUrn(r)
	for length := time.Duration(0); length < planLength; {
		// Too short for an election, long enough for one, or longer than a TTL too.
		next := round{lasts: pick(r, between(r, 0, 200), between(r, 500, 1000), between(r, 1100, 1700))}
		for range 1 + r.IntN(4) {
			s := step{after: pick(r, between(r, 0, 10), between(r, 0, 250)), fault: pick(r, urn...), atLeader: r.IntN(2) == 0, dice: r.Uint64()}
			next.steps = append(next.steps, s)
			length += s.after
		}
		p.rounds = append(p.rounds, next)
		length += next.lasts
	}
	return p
}

// margin is the least by which a holder gives up on a session before the cluster
// may: an eighth of the TTL, less the drift between two clocks.
func (p plan) margin() time.Duration {
	return time.Duration(float64(shortTTL) * (1/slices.Max(p.clockRates) - 7.0/8/slices.Min(p.clockRates)))
}

func (p plan) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d: %d voters, %d observers, compaction every %d bytes, torn writes %v, clock rates %v, ends idle %v\n",
		p.seed, p.voters, p.observers, p.logBudget, p.tornWrites, p.clockRates, p.endsIdle)
	for _, r := range p.rounds {
		for _, s := range r.steps {
			fmt.Fprintf(&b, "  after %v: %s (aimed at the leader: %v)\n", s.after, s.fault.name, s.atLeader)
		}
		fmt.Fprintf(&b, "  after %v: mend\n", r.lasts)
	}
	return b.String()
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// between returns a whole number of milliseconds.
func between(r *rand.Rand, least, most int) time.Duration {
	return time.Duration(least+r.IntN(most-least+1)) * time.Millisecond
}
