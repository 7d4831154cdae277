package faulttest

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
)

// A trial is one run of a plan: a cluster, its callers, and what they saw.
type trial struct {
	t       *testing.T
	plan    plan
	cluster *enginetest.Cluster
	areas   []*area
	pauses  *pauses
	tally   *tally
	logbook *logbook
	log     *slog.Logger

	// Watchers outlast the other callers, so as to see the end of the history.
	working, watching         context.Context
	stopWorking, stopWatching context.CancelFunc
	callers, watchers         sync.WaitGroup

	clock    atomic.Int64 // orders calls and returns, and numbers whatever needs it
	calls    list[*call]
	grants   list[*holding]
	sessions list[*tenancy]
	watches  list[*watchRun]
}

// A promise is what one check stands for.
type promise string

const (
	linearizable promise = "linearizability"
	appliedOnce  promise = "applied once"
	durable      promise = "no lost write"
	notApplied   promise = "definite failure"
	exclusive    promise = "exclusion"
	tokensRise   promise = "rising tokens"
	fenced       promise = "fencing"
	holderFirst  promise = "holder gives up first"
	ephemeral    promise = "ephemerals"
	unbroken     promise = "unbroken watch"
	identical    promise = "identical replicas"
	recovers     promise = "recovery"
	staysUp      promise = "no unprovoked stop"
	knownErrors  promise = "documented errors"
)

func (tr *trial) violated(p promise, format string, args ...any) {
	tr.log.Error("VIOLATION", "promise", p)
	tr.t.Errorf("violated [%s]: %s", p, fmt.Sprintf(format, args...))
}

func newTrial(t *testing.T, p plan, pauses *pauses, tally *tally) *trial {
	tr := &trial{t: t, plan: p, areas: newAreas(), pauses: pauses, tally: tally, logbook: &logbook{}}
	tr.log = tr.logbook.logger()
	tr.working, tr.stopWorking = context.WithCancel(t.Context())
	tr.watching, tr.stopWatching = context.WithCancel(t.Context())
	// In this order, the callers are awaited once the cluster has been closed.
	t.Cleanup(func() {
		tr.await("callers", &tr.callers)
		tr.await("watchers", &tr.watchers)
		if t.Failed() {
			t.Logf("run it again with -seed %d\n%v%v", p.seed, p, tr.logbook)
		}
	})
	opts := []enginetest.Option{enginetest.Logger(tr.log), enginetest.CompactEvery(p.logBudget), enginetest.ClockRates(p.clockRates...)}
	if p.tornWrites {
		opts = append(opts, enginetest.TornWrites(p.seed))
	}
	tr.cluster = enginetest.NewCluster(t, p.voters, opts...)
	for range p.observers {
		tr.cluster.AddObserver()
	}
	for _, a := range tr.areas[:lastingAreas] {
		testkit.OK(t, a.mount(testkit.Context(t), tr.cluster.Engine(0)))
	}
	return tr
}

func (tr *trial) run() {
	n := &nemesis{trial: tr}
	for i := range tr.cluster.Len() {
		n.enrol(i)
	}
	n.carryOut()
	tr.stopWorking()
	tr.await("callers", &tr.callers)

	n.awaitWholeCluster()
	tr.resumeWork()
	tr.stopWatching()
	tr.await("watchers", &tr.watchers)
	tr.checkHistory()
	if n.checkStops(); !tr.t.Failed() {
		tr.checkLeftovers()
	}
	tr.tally.add("schedules")
	tr.logbook.count(tr.tally)
}

// await fails the test, with all stacks, if a call outlives its context.
func (tr *trial) await(who string, group *sync.WaitGroup) {
	done := make(chan struct{})
	go func() { group.Wait(); close(done) }()
	ctx, cancel := patiently()
	defer cancel()
	select {
	case <-done:
	case <-ctx.Done():
		tr.violated(recovers, "the %s hang", who)
		_ = pprof.Lookup("goroutine").WriteTo(tr.t.Output(), 1)
		tr.t.FailNow()
	}
}

func patiently() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), testkit.Patience)
}

func (tr *trial) now() int64 { return tr.clock.Add(1) }

// newRand returns a source of chance for one goroutine.
func (tr *trial) newRand() *rand.Rand { return rand.New(rand.NewPCG(tr.plan.seed, uint64(tr.now()))) }

// A list may be added to by any goroutine.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

// add returns the items that came before.
func (l *list[T]) add(item T) []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
	return l.items[:len(l.items)-1]
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.items
}
