package engine_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

var long = flag.Bool("long", false, "run the load tests at full size")

func scaled[T any](quick, full T) T {
	if *long {
		return full
	}
	return quick
}

// definite fails the test unless err has the cause and promises that nothing was applied.
func definite(t testing.TB, err, cause error) {
	t.Helper()
	testkit.Is(t, err, cause)
	require(t, !errors.Is(err, engine.ErrUnknownOutcome), "the outcome should be known: %v", err)
}

func TestWritesApplyOnceThroughLeaderLossAndLostMessages(t *testing.T) {
	c := newTrio(t)
	c.on(0).create("/log")
	var stop atomic.Bool
	acknowledged, ctx := make([][]tree.Node, 12), testkit.Context(t)
	wait := launch(t, len(acknowledged), func(i int) error {
		for n := 0; !stop.Load(); n++ {
			node, err := c.Engine(i%3).Create(ctx, "/log/", fmt.Append(nil, i, n), tree.Sequential())
			if err != nil {
				return err
			}
			acknowledged[i] = append(acknowledged[i], node)
		}
		return nil
	})
	for range 3 {
		c.Degrade(time.Millisecond, 0.05)
		before := c.on(0).get("/log").NumChildren
		testkit.Eventually(t, "writes get through", func() bool { return c.on(0).get("/log").NumChildren > before+50 })
		c.depose()
	}
	stop.Store(true)
	wait()

	want := slices.SortedFunc(slices.Values(slices.Concat(acknowledged...)), func(a, b tree.Node) int { return strings.Compare(a.Path, b.Path) })
	for i := range 3 {
		equal(t, c.on(i).dump()[2:], want)
	}
}

func TestCallerGetsItsResultThoughASnapshotSkippedItsWrite(t *testing.T) {
	c := newTrio(t, enginetest.CompactEvery(smallLog))
	c.on(0).create("/jobs")
	// A slow machine may send the write too late for the snapshot; then it goes again.
	for round, skipped := 0, false; !skipped; round++ {
		require(t, round < 10, "no snapshot ever covered the write")
		leader, deaf, other := c.roles()
		u := c.on(deaf)
		w := u.watch("/jobs", watch.Children)
		c.Cut(leader, deaf)
		c.Cut(other, deaf)
		var created tree.Node
		wait := background(t, func() (err error) {
			created, err = u.Create(u.ctx, "/jobs/", []byte("once"), tree.Sequential())
			return err
		})
		c.outrunLog(deaf)
		committed := c.on(other).get("/jobs").NumChildren > round
		c.Heal()

		testkit.OK(t, wait())
		equal(t, u.get(created.Path), created)
		equal(t, u.get("/jobs").NumChildren, round+1)
		skipped = committed && errors.Is(errOf(w.Next(u.ctx)), watch.ErrLagged)
	}
}

func TestOnlyAWriteThatMayHaveBeenProposedHasAnUnknownOutcome(t *testing.T) {
	c := newTrio(t)
	leader, follower, other := c.roles()
	u := c.on(leader)
	dead, cancel := context.WithCancel(u.ctx)
	cancel()
	definite(t, errOf(u.Create(dead, "/cancelled", nil)), context.Canceled)
	definite(t, u.try(tree.Delete("/missing", 0)), tree.ErrNoNode)

	resume := []func(){c.StallDisk(follower), c.StallDisk(other)}
	outcomes := map[string]error{}
	for i := range 6 {
		path := fmt.Sprint("/w", i)
		outcomes[path] = errOf(u.Create(briefly(t), path, nil))
		testkit.Is(t, outcomes[path], context.DeadlineExceeded)
	}
	for _, resume := range resume {
		resume()
	}
	u.create("/after") // a member's writes keep their order

	refused := 0
	for path, err := range outcomes {
		unknown := errors.Is(err, engine.ErrUnknownOutcome)
		require(t, unknown || !u.has(path), "%s was applied after: %v", path, err)
		if !unknown {
			refused++
		}
	}
	require(t, refused > 0, "a member with no quorum proposed every write")
	require(t, !u.has("/cancelled"), "a write with a dead context was applied")
	equal(t, c.Engine(leader).Status().Counters.UnknownOutcomes, uint64(len(outcomes)-refused))
}

func TestWriteThatTimesOutOnASlowDiskIsUnknownAndAppliedOnce(t *testing.T) {
	t.Parallel()
	c := enginetest.NewCluster(t, 1)
	u := use(t, c.Engine(0))
	u.create("/jobs")
	resume := c.StallDisk(0)
	var err error
	testkit.Eventually(t, "a write is proposed", func() bool {
		err = errOf(u.Create(briefly(t), "/jobs/", nil, tree.Sequential()))
		return errors.Is(err, engine.ErrUnknownOutcome)
	})
	testkit.Is(t, err, context.DeadlineExceeded)
	resume()
	u.create("/after")
	equal(t, u.children("/jobs"), []string{"0000000000"})
}

// An errgroup cancels its context with the failure of some other call.
func TestContextsCauseIsNotMistakenForTheCallsOwnFailure(t *testing.T) {
	t.Parallel()
	c := enginetest.NewCluster(t, 1)
	u := use(t, c.Engine(0)).within("/app")
	foreign := u.try(tree.Create("/", nil))
	testkit.Is(t, foreign, tree.ErrNodeExists)

	ctx, cancel := context.WithCancelCause(u.ctx)
	calls := 0
	_, err := u.Update(ctx, "/count", func([]byte, bool) ([]byte, error) {
		calls++
		require(t, calls == 1, "Update goes round again with a dead context")
		cancel(foreign)
		return nil, nil
	})
	definite(t, err, context.Canceled)

	defer c.StallDisk(0)()
	testkit.Eventually(t, "a write is proposed", func() bool {
		ctx, cancel := context.WithTimeoutCause(u.ctx, 100*time.Millisecond, foreign)
		defer cancel()
		_, err := u.Create(ctx, "/new", nil)
		testkit.Is(t, err, context.DeadlineExceeded)
		require(t, !errors.Is(err, tree.ErrNodeExists), "the error says that the node exists: %v", err)
		return errors.Is(err, engine.ErrUnknownOutcome)
	})
}

func TestReadsSeeWritesOfOtherMembersAndNeverAnswerFromAMinority(t *testing.T) {
	c := newTrio(t)
	c.Degrade(2*time.Millisecond, 0)
	for i := range 30 {
		written := c.on(i%3).put("/x", fmt.Sprint(i))
		equal(t, c.on((i+1)%3).get("/x"), written)
	}
	leader, follower, _ := c.roles()
	cut := c.on(leader)
	stale := cut.get("/x")
	c.Partition(leader)
	c.on(follower).put("/x", "new")
	definite(t, errOf(cut.Get(briefly(t), "/x")), context.DeadlineExceeded)
	definite(t, errOf(cut.Children(briefly(t), "/")), context.DeadlineExceeded)
	definite(t, errOf(cut.Watch(briefly(t), "/", watch.Node)), context.DeadlineExceeded)
	definite(t, cut.Sync(briefly(t)), context.DeadlineExceeded)
	equal(t, testkit.Must(cut.View().Get("/x"))(t), stale)
}

func TestCallersSlicesAreTheirOwn(t *testing.T) {
	u := lone(t)
	first, second := u.watch("/x", watch.Node), u.watch("/x", watch.Node)
	given := []byte("data")
	returned := testkit.Must(u.Create(u.ctx, "/x", given))(t).Data
	clear(given)
	for _, take := range []func() []byte{
		func() []byte { return returned },
		func() []byte { return u.get("/x").Data },
		func() []byte { return u.dump()[1].Data },
		func() []byte { return queued(t, first)[0].Node.Data },
		func() []byte { return queued(t, second)[0].Node.Data },
		func() []byte { return testkit.Must(u.View().Get("/x"))(t).Data },
	} {
		data := take()
		equal(t, string(data), "data")
		clear(data[:cap(data)])
	}
	nodes := u.multi(tree.Put("/a", []byte("a")), tree.Put("/b", []byte("b")))
	_ = append(nodes[0].Data, 'x')
	equal(t, string(nodes[1].Data)+string(u.get("/x").Data), "bdata")
}

func TestLimitsAreExact(t *testing.T) {
	c := newTrio(t)
	_, follower, other := c.roles()
	u := c.on(follower)
	full := bytes.Repeat([]byte("x"), tree.MaxDataSize)
	var heavy []tree.Op
	for i := range tree.MaxTxnSize / tree.MaxDataSize {
		heavy = append(heavy, tree.Put(fmt.Sprint("/", i), full[len("/0"):]))
	}
	many := slices.Repeat([]tree.Op{tree.Put("/many", nil)}, tree.MaxTxnOps)
	deep := strings.Repeat("/d", tree.MaxDepth)
	for _, limit := range []struct{ at, past []tree.Op }{
		{[]tree.Op{tree.Put("/full", full)}, []tree.Op{tree.Put("/full", append(full, 0))}},
		{heavy, append(slices.Clone(heavy), tree.Check("/", tree.AnyVersion))},
		{many, append(slices.Clone(many), many[0])},
		{[]tree.Op{tree.Put(deep, nil)}, []tree.Op{tree.Put(deep+"/d", nil)}},
		{[]tree.Op{tree.Put("/"+string(full[:tree.MaxPathLen-1]), nil)}, []tree.Op{tree.Put("/"+string(full[:tree.MaxPathLen]), nil)}},
	} {
		before := u.View().Revision("/")
		definite(t, u.try(limit.past...), tree.ErrTooLarge)
		equal(t, len(u.multi(limit.at...)), len(limit.at))
		equal(t, u.View().Revision("/"), before+1)
	}
	equal(t, c.on(other).dump(), u.dump())
}

func TestWritesWithoutAQuorumDoNotPileUp(t *testing.T) {
	c := trio{enginetest.NewCluster(t, 3), t}
	leader, follower, other := c.roles()
	c.Crash(follower, other)
	u, data, before := c.on(leader), make([]byte, tree.MaxDataSize), liveHeap()
	const callers, bound = 200, 120 << 20
	for round := range 5 {
		ctx, giveUp := context.WithCancel(u.ctx)
		errs := make([]error, callers)
		wait := launch(t, callers, func(i int) error { _, errs[i] = u.Put(ctx, "/x", data); return nil })
		testkit.Is(t, u.Sync(briefly(t)), context.DeadlineExceeded)
		grown := liveHeap() - before
		giveUp()
		wait()
		require(t, grown < bound, "the heap has grown by %d MiB in round %d", grown>>20, round)
		for _, err := range errs {
			testkit.Is(t, err, context.Canceled)
		}
	}
	c.Restart(follower)
	testkit.Must(u.Put(u.ctx, "/x", data))(t) // the room has come back
}

func TestFailedTransactionLeavesNoTrace(t *testing.T) {
	u := lone(t)
	s := u.session(longTTL)
	u.create("/queue")
	u.put("/value", "old")
	before, w := u.dump(), u.watch("/", watch.Subtree)

	err := u.try(
		tree.Create("/queue/e-", nil, tree.Sequential(), tree.Ephemeral(s.ID())),
		tree.Set("/value", []byte("new"), 0),
		tree.Check("/value", 0),
	)
	failed, _ := errors.AsType[*tree.OpError](err)
	equal(t, failed, &tree.OpError{Index: 2, Path: "/value", Err: tree.ErrBadVersion})
	equal(t, u.dump(), before)
	equal(t, len(queued(t, w)), 0)

	namesake := u.create("/queue/e-", tree.Sequential())
	testkit.OK(t, s.Close(u.ctx))
	equal(t, u.get("/queue/e-0000000000"), namesake)
}

func TestRestartOnRealDirectoriesLosesNothing(t *testing.T) {
	for _, members := range []int{1, 3} {
		t.Run(fmt.Sprint(members), func(t *testing.T) {
			t.Parallel()
			configs := realConfigs(t, members)
			engines := openAll(t, configs)
			for run := range 3 {
				u := use(t, engines[run%members])
				testkit.OK(t, engines[0].Mount(u.ctx, "/mount"))
				for _, dir := range []string{"/plain", "/mount"} {
					u.put(dir+"/value", fmt.Sprint(run))
					equal(t, u.create(dir+"/queue/", tree.Sequential(), tree.Parents()).Number, uint64(run))
					u.create(fmt.Sprint(dir, "/box", run, "/timed"), tree.TTL(time.Hour), tree.ContainerParents())
					u.multi(tree.SetQuota(dir, tree.Quota{Nodes: 100}))
				}
				for i := range 9 * (run % 2) { // enough to be compacted
					u.put(fmt.Sprint("/big", i%2), strings.Repeat("x", tree.MaxDataSize))
				}
				before := u.dump()
				closeAll(t, engines)

				engines = openAll(t, configs)
				for _, eng := range engines {
					equal(t, use(t, eng).dump(), before)
					_, limit, _ := eng.View().Usage("/mount")
					equal(t, limit.Nodes, 100)
				}
			}
		})
	}
}

func TestDiskStaysBoundedUnderSteadyOverwrites(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	eng := open(t, engine.Config{Dir: dir})
	data := make([]byte, tree.MaxDataSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // so that it does not compress
	const bound = 128 << 20
	for i := range scaled(2, 16) * bound / len(data) {
		testkit.Must(eng.Put(t.Context(), fmt.Sprint("/", i%4), data))(t)
	}
	testkit.Eventually(t, "the directory is small", func() bool {
		var size int64
		_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil { // files come and go
				size += info.Size()
			}
			return nil
		})
		return size < bound
	})
}

func TestRestartedMemberBecomesReadyUnderLoad(t *testing.T) {
	c := newTrio(t, enginetest.CompactEvery(scaled[uint64](16<<10, 0)))
	leader, absent, _ := c.roles()
	var stop atomic.Bool
	var written atomic.Int64
	const rate = 2000
	pace, data := time.NewTicker(time.Second/rate), make([]byte, 100)
	defer pace.Stop()
	defer launch(t, 32, func(int) (err error) {
		for ; err == nil && !stop.Load(); <-pace.C {
			_, err = c.Engine(leader).Put(context.Background(), fmt.Sprint("/load/", written.Add(1)%5000), data)
		}
		return err
	})()
	defer stop.Store(true)

	c.Stop(absent)
	for second := range scaled[int64](2, 60) {
		testkit.Eventually(t, "the load goes on", func() bool { return written.Load() > (second+1)*rate })
	}
	missed := c.Engine(leader).Status().Shards[0].Applied
	eng := c.Restart(absent)
	testkit.Eventually(t, "the member is ready", func() bool {
		status := eng.Status()
		require(t, status.Ready == (status.Problem == ""), "a status does not explain itself: %+v", status)
		return status.Ready
	})
	applied := eng.Status().Shards[0].Applied
	require(t, applied >= missed, "ready at entry %d of %d", applied, missed)
	equal(t, c.on(absent).put("/back", "").Path, "/back")
}
