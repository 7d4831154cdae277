package lock_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

func TestOverlappingSetsNeverDeadlock(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	testkit.OK(t, cluster.Engine(leader).Mount(ctx, "/mount"))
	paths := []string{"/a", "/a/b", "/mount/c", "/z"}
	var inside [4]atomic.Bool
	work := startVoid(ctx, func(ctx context.Context) error {
		var all errgroup.Group
		for i := range 100 {
			all.Go(func() error {
				left, right := i%4, (i+1)%4
				set, err := lock.All(ctx, s[1+i%2], map[string]lock.Mode{paths[left]: lock.Write, paths[right]: lock.Write})
				if err != nil {
					return err
				}
				if inside[left].Swap(true) || inside[right].Swap(true) {
					t.Error("a lock has two holders")
				}
				time.Sleep(time.Millisecond)
				inside[left].Store(false)
				inside[right].Store(false)
				return set.Unlock(set.Context())
			})
		}
		return all.Wait()
	})
	cluster.Crash(leader)
	work.succeeds(t)
}

func TestSetIsAllOrNothing(t *testing.T) {
	t.Parallel()
	ctx, eng, s := lone(t)
	all := func(ctx context.Context) (*lock.Set, error) {
		return lock.All(ctx, s, map[string]lock.Mode{"/first": lock.Read, path: lock.Write})
	}
	holder := hold(t, s)
	impatient, giveUp := context.WithCancel(ctx)
	quitter := enqueue(impatient, t, s, path, all)
	giveUp()
	quitter.fails(t, context.Canceled)
	awaitChildren(t, s, "/first", 0)
	awaitChildren(t, s, path, 1)

	robbed := enqueue(ctx, t, s, path, all)
	testkit.OK(t, eng.DeleteAll(ctx, "/first"))
	testkit.OK(t, holder.Unlock(ctx))
	robbed.fails(t, lock.ErrLost)
	wantEmptyTree(t, s)

	set := testkit.Must(all(ctx))(t)
	testkit.Must(eng.Multi(set.Context(), set.Guards()...))(t)
	testkit.OK(t, eng.Delete(ctx, set.Grant(path).Path(), tree.AnyVersion))
	wantEnded(set.Context(), t, lock.ErrLost)
	testkit.Is(t, errOf(eng.Multi(ctx, set.Guards()...)), tree.ErrFenced)
	testkit.Is(t, set.Unlock(ctx), lock.ErrLost)
	wantEmptyTree(t, s)

	if _, err := lock.All(ctx, s, map[string]lock.Mode{path: lock.Permit}); err == nil {
		t.Fatal("a permit was taken with no size")
	}
	set = testkit.Must(all(ctx))(t)
	enginetest.Expire(t, s)
	wantEnded(set.Context(), t, session.ErrExpired)
}
