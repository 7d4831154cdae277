package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// everyCall has no deadlines, so that only Close can end a call that is stuck.
func everyCall(eng *engine.Engine) map[string]func() error {
	ctx := context.Background()
	return map[string]func() error{
		"Create":     func() error { return errOf(eng.Create(ctx, "/n", nil)) },
		"Set":        func() error { return errOf(eng.Set(ctx, "/n", nil, tree.AnyVersion)) },
		"Put":        func() error { return errOf(eng.Put(ctx, "/m/n", nil)) },
		"Delete":     func() error { return eng.Delete(ctx, "/n", tree.AnyVersion) },
		"DeleteAll":  func() error { return eng.DeleteAll(ctx, "/m/n") },
		"Multi":      func() error { return errOf(eng.Multi(ctx)) },
		"Update":     func() error { return errOf(eng.Update(ctx, "/count", increment)) },
		"Get":        func() error { return errOf(eng.Get(ctx, "/n")) },
		"Exists":     func() error { return errOf(eng.Exists(ctx, "/m/n")) },
		"Children":   func() error { return errOf(eng.Children(ctx, "/")) },
		"Sync":       func() error { return eng.Sync(ctx) },
		"Namespace":  func() error { return errOf(eng.Namespace(ctx, "/")) },
		"Mount":      func() error { return eng.Mount(ctx, "/m") },
		"Unmount":    func() error { return eng.Unmount(ctx, "/m") },
		"Backup":     func() error { return eng.Backup(ctx, io.Discard) },
		"Promote":    func() error { return eng.Promote(ctx, "nobody") },
		"Remove":     func() error { return eng.Remove(ctx, "nobody") },
		"MoveLeader": func() error { return eng.MoveLeader(ctx, "nobody") },
		"Status":     func() error { eng.Status(); eng.Sessions(); return eng.Err() },
		"NewSession": func() error {
			s, err := eng.NewSession(ctx)
			if err != nil {
				return err
			}
			return s.Close(ctx)
		},
		"Watch": func() error {
			w, err := eng.Watch(ctx, "/quiet", watch.Subtree)
			if err != nil {
				return err
			}
			return errOf(w.Next(ctx))
		},
		"NewCache": func() error {
			cache, err := watch.NewCache(ctx, eng, "/", watch.Subtree)
			if err != nil {
				return err
			}
			<-cache.Done()
			return cache.Err()
		},
	}
}

func TestNothingRemainsAfterClose(t *testing.T) {
	for _, members := range []int{1, 3} {
		running := goleak.IgnoreCurrent()
		configs := realConfigs(t, members)
		engines := openAll(t, configs)
		eng, u := engines[0], use(t, engines[0])
		testkit.OK(t, eng.Mount(u.ctx, "/m"))
		s, w := u.own(longTTL, "/m/mine"), u.watch("/quiet", watch.Node)
		value := testkit.Must(watch.Follow[int](u.ctx, eng, "/quiet", func([]byte, any) error { return nil }))(t)
		closeAll(t, engines)

		for i, config := range configs[1:] {
			testkit.OK(t, testkit.Must(net.Listen("tcp", config.Peers[config.Name]))(t).Close())
			testkit.Is(t, engines[i+1].Err(), engine.ErrClosed)
		}
		goleak.VerifyNone(t, running)
		for name, call := range everyCall(eng) {
			if err := call(); !errors.Is(err, engine.ErrClosed) || errors.Is(err, engine.ErrUnknownOutcome) {
				t.Errorf("%s returned %v", name, err)
			}
		}
		definite(t, eng.Leave(u.ctx), engine.ErrClosed)
		testkit.Receive(t, "Done", eng.Done())
		testkit.Is(t, context.Cause(s.Context()), session.ErrExpired, engine.ErrClosed)
		testkit.Is(t, errOf(w.Next(u.ctx)), engine.ErrClosed)
		testkit.Is(t, value.Err(), engine.ErrClosed)
		require(t, !eng.Status().Ready, "a closed member is ready")
		testkit.OK(t, eng.Close())
		closeAll(t, openAll(t, configs))
	}
}

func TestFailedOpenLeavesNothingBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	configs := realConfigs(t, 2)
	taken := testkit.Must(net.Listen("tcp", configs[0].Peers["m0"]))(t)
	_, inUse := errors.AsType[*net.OpError](refusal(t, configs[0]))
	testkit.OK(t, taken.Close())
	require(t, inUse, "the error does not have the listener's")
	closeAll(t, openAll(t, configs))
}

// closeUnder has every call repeated, twice over, and closes the engine, twice
// over, once wait returns. Each call must come to ErrClosed, by way of nothing
// but the tree's own refusals.
func closeUnder(t *testing.T, eng *engine.Engine, wait func()) {
	t.Helper()
	calls := everyCall(eng)
	names := slices.Sorted(maps.Keys(calls))
	finish := launch(t, 2*len(names), func(i int) error {
		for name := names[i/2]; ; time.Sleep(time.Millisecond) {
			closed, err := eng.Err() != nil, calls[name]()
			_, refused := errors.AsType[*tree.OpError](err)
			switch {
			case errors.Is(err, engine.ErrClosed):
				return nil
			case closed || err != nil && !refused && !errors.Is(err, engine.ErrNoMember):
				return fmt.Errorf("%s returned %v; closed before the call: %v", name, err, closed) //nolint:errorlint // it may be nil
			}
		}
	})
	wait()
	together(t, 2, func(int) error { return eng.Close() })
	finish()
}

func TestCloseRacesEveryCall(t *testing.T) {
	t.Parallel()
	for round := range uint64(20) {
		eng := open(t, engine.Config{InMemory: true})
		closeUnder(t, eng, func() {
			testkit.Eventually(t, "calls are under way", func() bool { return eng.Status().Counters.Writes >= round*round })
		})
	}
}

func TestCloseBeforeTheFoundersHaveMetEndsEveryCall(t *testing.T) {
	t.Parallel()
	eng := open(t, realConfigs(t, 3)[0])
	closeUnder(t, eng, func() { testkit.Is(t, eng.Sync(briefly(t)), context.DeadlineExceeded) })
}

func TestCloseWithoutAQuorumEndsEveryCallAndLabelsUnknownOutcomes(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	configs := realConfigs(t, 3)
	engines := openAll(t, configs)
	eng, u := engines[0], use(t, engines[0])
	testkit.OK(t, eng.Mount(u.ctx, "/m"))
	u.own(longTTL, "/mine")

	unread, backup := io.Pipe()
	defer unread.Close()
	backedUp := background(t, func() error { return eng.Backup(u.ctx, backup) })
	testkit.Must(unread.Read(make([]byte, 1)))(t)

	var written atomic.Int32
	data := make([]byte, 64<<10) // keeps the log being compacted
	outcomes := make([]map[string]error, 16)
	writers := launch(t, len(outcomes), func(i int) error {
		outcomes[i] = map[string]error{}
		for err := error(nil); err == nil; {
			path := fmt.Sprint("/w", written.Add(1))
			err = u.try(tree.Create(path, nil), tree.Put("/bulk", data))
			outcomes[i][path] = err
		}
		return nil
	})
	closeUnder(t, eng, func() {
		testkit.Eventually(t, "writes are under way", func() bool { return written.Load() > 150 })
		closeAll(t, engines[1:])
	})
	writers()
	testkit.OK(t, unread.Close())
	require(t, backedUp() != nil, "a backup that was never read succeeded")

	engines = openAll(t, configs)
	defer closeAll(t, engines)
	u = use(t, engines[0])
	u.awaitGone("/mine")
	for _, paths := range outcomes {
		for path, err := range paths {
			require(t, err == nil || errors.Is(err, engine.ErrClosed), "%s: %v", path, err)
			require(t, errors.Is(err, engine.ErrUnknownOutcome) || u.has(path) == (err == nil), "%s belies its outcome, %v", path, err)
		}
	}
}
