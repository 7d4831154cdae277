package lock_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

func TestGrantOutlivesItsRequestAndEndsBeforeItsRelease(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	request, cancel := context.WithCancel(ctx)
	grant := testkit.Must(lock.NewMutex(s[1], path).Lock(request))(t)
	cancel()
	testkit.OK(t, grant.Context().Err())

	cluster.Partition((leader + 1) % 3)
	testkit.Is(t, grant.Unlock(request), context.Canceled)
	testkit.Is(t, context.Cause(grant.Context()), lock.ErrReleased)
	next := enqueueWriter(ctx, t, s[0])
	next.waits(t)

	cluster.Heal()
	next.succeeds(t)
	testkit.OK(t, grant.Unlock(ctx))
	testkit.Is(t, errOf(s[1].Store().Multi(ctx, grant.Guard())), tree.ErrFenced)
}

func TestUnlockIsIdempotentAndTakesTheGrantsOwnContext(t *testing.T) {
	t.Parallel()
	ctx, _, s := lone(t)
	grant := hold(t, s)
	testkit.OK(t, grant.Unlock(grant.Context()))
	wantQueue(t, s, "")

	grant = hold(t, s)
	together(t, 10, func(int) error { return grant.Unlock(ctx) })
	hold(t, s)
	testkit.OK(t, grant.Unlock(ctx))
	wantQueue(t, s, "W")
}

func TestLostGrantSaysSoAndSparesItsNamesake(t *testing.T) {
	t.Parallel()
	for _, watched := range []string{"before", "after", "never"} {
		t.Run(watched, func(t *testing.T) {
			ctx, eng, s := lone(t)
			lost := hold(t, s)
			if watched == "before" {
				testkit.OK(t, lost.Context().Err())
			}
			testkit.OK(t, eng.Delete(ctx, lost.Path(), tree.AnyVersion))
			namesake := hold(t, s)
			wantEqual(t, "the new entry", namesake.Path(), lost.Path())
			if watched != "never" {
				wantEnded(lost.Context(), t, lock.ErrLost)
			}
			testkit.Is(t, errOf(eng.Multi(ctx, lost.Guard())), tree.ErrFenced)
			testkit.Is(t, lost.Unlock(ctx), lock.ErrLost)
			testkit.Is(t, lost.Unlock(ctx), lock.ErrLost)
			testkit.OK(t, namesake.Unlock(ctx))
		})
	}
}

func TestDowngradeAdmitsReadersButNoWriter(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	exclusive := hold(t, s[1])
	reader, writer, late := enqueueReader(ctx, t, s[2]), enqueueWriter(ctx, t, s[2]), enqueueReader(ctx, t, s[1])

	cluster.Crash(leader)
	shared := testkit.Must(exclusive.Downgrade(ctx))(t)
	wantEnded(exclusive.Context(), t, lock.ErrReleased)
	testkit.Is(t, errOf(s[1].Store().Multi(ctx, exclusive.Guard())), tree.ErrFenced)
	testkit.OK(t, exclusive.Unlock(ctx))
	testkit.Is(t, errOf(exclusive.Downgrade(ctx)), lock.ErrReleased)
	testkit.Is(t, errOf(shared.Downgrade(ctx)), errors.ErrUnsupported)
	wantQueue(t, s[1], "RRwr")
	wantEqual(t, "the member", slices.Collect(lock.Queue(latest(t, s[1]), path))[0].Member, s[1].Member())
	wantEqual(t, "the token", shared.Token(), exclusive.Token())
	wantEqual(t, "the listed token", slices.Collect(lock.Queue(latest(t, s[1]), path))[0].Token, exclusive.Token())

	testkit.OK(t, reader.succeeds(t).Unlock(ctx))
	writer.waits(t)
	late.waits(t)
	testkit.OK(t, shared.Context().Err())
	testkit.OK(t, shared.Unlock(ctx))

	shared = testkit.Must(writer.succeeds(t).Downgrade(ctx))(t)
	testkit.OK(t, late.succeeds(t).Unlock(ctx))
	last := enqueueWriter(ctx, t, s[1])
	last.waits(t)
	enginetest.Expire(t, s[2])
	wantEnded(shared.Context(), t, session.ErrExpired)
	last.succeeds(t)
}

func TestFailedDowngradeHoldsNeitherLock(t *testing.T) {
	t.Parallel()
	cluster, leader, s := trio(t)
	grant := hold(t, s[1])
	cluster.Partition((leader + 1) % 3)
	testkit.Is(t, errOf(grant.Downgrade(cancelled())), context.Canceled)
	cluster.Heal()
	wantEmptyTree(t, s[0])
}

func TestClosingTheEngineEndsEveryCallAndGoroutine(t *testing.T) {
	running := goleak.IgnoreCurrent()
	ctx := context.Background()
	cluster, leader, sessions := trio(t)
	s, eng := sessions[1], cluster.Engine((leader+1)%3)
	held := hold(t, s).Context()
	testkit.OK(t, lock.NewBarrier(s, "/barrier").Raise(ctx))
	var calls []*call[struct{}]
	for _, f := range []func() error{
		func() error { return errOf(lock.NewMutex(s, path).Lock(ctx)) },
		func() error { return errOf(lock.NewDoubleBarrier(s, "/double", 2).Enter(ctx)) },
		func() error { return errOf(lock.NewWorkQueue(s, "/work").Take(ctx)) },
		func() error { return lock.NewBarrier(s, "/barrier").Wait(ctx) },
		func() error { return lock.Lead(ctx, eng, path, nil, nil) },
	} {
		calls = append(calls, startVoid(ctx, func(context.Context) error { return f() }))
	}
	awaitChildren(t, s, path, 3)
	releasing := testkit.Must(lock.NewMutex(s, "/other").Lock(ctx))(t)
	cluster.Partition((leader + 1) % 3)
	testkit.Is(t, releasing.Unlock(cancelled()), context.Canceled)

	testkit.OK(t, eng.Close())
	wantEnded(held, t, engine.ErrClosed)
	for _, c := range calls {
		c.fails(t, engine.ErrClosed)
	}
	testkit.Is(t, releasing.Unlock(ctx), engine.ErrClosed)
	for i := range cluster.Len() {
		cluster.Stop(i)
	}
	goleak.VerifyNone(t, running)
}
