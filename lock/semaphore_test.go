package lock_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

func TestSemaphoreIsFairWhicheverHolderReleases(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	acquire := func(ctx context.Context, s *session.Session) *call[*lock.Grant] {
		return enqueue(ctx, t, s, path, lock.NewSemaphore(s, path, 3).Acquire)
	}
	mortal := open(t, cluster.Engine((leader+2)%3))
	oldest, middle, newest := acquire(ctx, s[1]).succeeds(t), acquire(ctx, mortal).succeeds(t), acquire(ctx, s[2]).succeeds(t)
	testkit.Is(t, errOf(lock.NewSemaphore(s[1], path, 3).TryAcquire(ctx)), lock.ErrHeld)
	impatient, giveUp := context.WithCancel(ctx)
	quitter := acquire(impatient, s[1])
	waiters := []*call[*lock.Grant]{acquire(ctx, s[1]), acquire(ctx, s[2]), acquire(ctx, s[1]), acquire(ctx, s[1])}
	wantQueue(t, s[1], "SSSsssss")
	giveUp()
	quitter.fails(t, context.Canceled)

	cluster.Crash(leader)
	for i, free := range []func(){
		func() { enginetest.Expire(t, mortal) },
		func() { testkit.OK(t, newest.Unlock(ctx)) },
		func() { testkit.OK(t, oldest.Unlock(ctx)) },
		func() { testkit.OK(t, waiters[1].value.Unlock(ctx)) },
	} {
		for _, waiter := range waiters[i:] {
			waiter.waits(t)
		}
		free()
		waiters[i].succeeds(t)
	}
	wantEnded(middle.Context(), t, session.ErrExpired)
	wantQueue(t, s[1], "SSS")
}

func TestSemaphoreNeverAdmitsTooMany(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	_, _, s := trio(t)
	const size = 4
	var inside atomic.Int32
	together(t, 300, func(i int) error {
		grant, err := lock.NewSemaphore(s[i%3], path, size).Acquire(ctx)
		if err != nil {
			return err
		}
		if n := inside.Add(1); n > size {
			t.Errorf("%d are inside", n)
		}
		time.Sleep(time.Duration(i%7) * time.Millisecond)
		inside.Add(-1)
		return grant.Unlock(ctx)
	})
	wantEmptyTree(t, s[0])
}

func TestSemaphoreRefusesAnotherSize(t *testing.T) {
	t.Parallel()
	ctx, _, s := lone(t)
	grant := testkit.Must(lock.NewSemaphore(s, path, 2).TryAcquire(ctx))(t)
	testkit.Is(t, errOf(lock.NewSemaphore(s, path, 3).Acquire(ctx)), lock.ErrMismatch)
	testkit.Is(t, errOf(lock.NewSemaphore(s, path, 1).TryAcquire(ctx)), lock.ErrMismatch)
	wantQueue(t, s, "S")
	testkit.OK(t, grant.Unlock(ctx))
	testkit.OK(t, testkit.Must(lock.NewSemaphore(s, path, 3).Acquire(ctx))(t).Unlock(ctx))

	hold(t, s)
	testkit.Is(t, errOf(lock.NewSemaphore(s, path, 3).Acquire(ctx)), lock.ErrMismatch)
	if _, err := lock.NewSemaphore(s, "/none", 0).Acquire(ctx); err == nil || !strings.Contains(err.Error(), "at least 1") {
		t.Fatalf("a size of 0 gave %v", err)
	}
}

// Holders and waiters leave in any order, among other writes. After each step the
// first entries must hold, and no other.
func TestWideSemaphoreKeepsCount(t *testing.T) {
	t.Parallel()
	ctx, eng, s := lone(t)
	const size = 20
	semaphore, random := lock.NewSemaphore(s, path, size), rand.New(rand.NewPCG(3, 0))
	type user struct {
		*call[*lock.Grant]
		giveUp context.CancelFunc
	}
	var users []user
	for range 1000 {
		if i := random.IntN(3 * size); i >= len(users) {
			impatient, giveUp := context.WithCancel(ctx)
			users = append(users, user{enqueue(impatient, t, s, path, semaphore.Acquire), giveUp})
		} else {
			if users[i].giveUp(); i < size {
				testkit.OK(t, users[i].value.Unlock(ctx))
			} else {
				users[i].fails(t, context.Canceled)
			}
			users = slices.Delete(users, i, i+1)
			awaitChildren(t, s, path, len(users))
		}
		for _, holder := range users[:min(size, len(users))] {
			holder.succeeds(t)
		}
		if len(users) >= size {
			testkit.Is(t, errOf(semaphore.TryAcquire(ctx)), lock.ErrHeld)
		}
		testkit.Must(eng.Put(ctx, "/elsewhere", nil))(t)
	}
}

// The entry in the middle is of a member that has yet to see that it disagrees. If
// the holder leaves first it never will, so nobody may be admitted past it.
func TestSemaphoreAdmitsNobodyPastAnEntryOfAnotherSize(t *testing.T) {
	t.Parallel()
	ctx, eng, s := lone(t)
	semaphore := lock.NewSemaphore(s, path, 3)
	testkit.Must(semaphore.Acquire(ctx))(t)
	odd := testkit.Must(eng.Create(ctx, path+"/slow-S9-", nil, tree.Ephemeral(s.ID()), tree.Sequential()))(t)
	waiter := enqueue(ctx, t, s, path, semaphore.Acquire)
	waiter.waits(t)
	testkit.OK(t, eng.Delete(ctx, odd.Path, tree.AnyVersion))
	waiter.succeeds(t)
}
