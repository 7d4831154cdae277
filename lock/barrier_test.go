package lock_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

func TestBarrierOutlivesItsRaiserAndFreesAllWaiters(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	barrier := lock.NewBarrier(s[1], path)
	testkit.OK(t, barrier.Wait(ctx))
	testkit.OK(t, lock.NewBarrier(s[0], path).Raise(ctx))
	testkit.OK(t, lock.NewBarrier(s[0], path).Raise(ctx))
	patient, expired := startVoid(ctx, barrier.Wait), startVoid(ctx, lock.NewBarrier(s[2], path).Wait)

	enginetest.Expire(t, s[0])
	cluster.Crash(leader)
	enginetest.Expire(t, s[2])
	expired.fails(t, session.ErrExpired)
	eng := cluster.Engine((leader + 1) % 3)
	testkit.Eventually(t, "the waiter watches", func() bool { return eng.Status().Watchers > 0 })
	patient.waits(t)

	// It is down for no time at all.
	testkit.Must(eng.Multi(ctx, tree.Delete(path, tree.AnyVersion), tree.Create(path, nil)))(t)
	patient.succeeds(t)
	testkit.OK(t, barrier.Lower(ctx))
	testkit.OK(t, barrier.Lower(ctx))
	wantEmptyTree(t, s[1])
}

func TestDoubleBarrierWaitsForTheLivingOnly(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	enter := func(s *session.Session) *call[*lock.Participant] {
		return enqueue(ctx, t, s, path+"/round", lock.NewDoubleBarrier(s, path, 3).Enter)
	}
	dropout, first := enter(s[0]), enter(s[1])
	testkit.Is(t, errOf(lock.NewDoubleBarrier(s[2], path, 2).Enter(ctx)), lock.ErrMismatch)
	enginetest.Expire(t, s[0])
	dropout.fails(t, session.ErrExpired)
	second := enter(s[1])
	first.waits(t)

	cluster.Crash(leader)
	mortal := enter(s[2]).succeeds(t)
	leaving := startVoid(ctx, first.succeeds(t).Leave)
	awaitChildren(t, s[1], path+"/round", 2)
	last := startVoid(ctx, second.succeeds(t).Leave)
	awaitChildren(t, s[1], path+"/round", 1)
	late := startVoid(ctx, enter(s[1]).succeeds(t).Leave)
	leaving.waits(t)

	enginetest.Expire(t, s[2])
	testkit.Is(t, mortal.Leave(ctx), session.ErrExpired)
	leaving.succeeds(t)
	last.succeeds(t)
	late.succeeds(t)
	wantEmptyTree(t, s[1])
}

func TestDoubleBarrierKeepsRoundsApart(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	_, _, s := trio(t)
	const size, rounds = 9, 20
	var arrived, finished [rounds]atomic.Int32
	together(t, size, func(i int) error {
		barrier := lock.NewDoubleBarrier(s[i%3], path, size)
		for round := range rounds {
			arrived[round].Add(1)
			participant, err := barrier.Enter(ctx)
			if err != nil {
				return err
			}
			present := arrived[round].Load()
			finished[round].Add(1)
			if err := participant.Leave(participant.Context()); err != nil {
				return err
			}
			if done := finished[round].Load(); present != size || done != size {
				return fmt.Errorf("round %d began with %d and ended with %d", round, present, done)
			}
		}
		return nil
	})
}
