package lock_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
)

// A waiter looks when it joins, again once it watches, and when it is woken. One
// for a permit looks twice more, on becoming the first. A herd would look hundreds
// of times.
func TestAReleaseWakesNoHerd(t *testing.T) {
	t.Parallel()
	const waiters = 1000
	type taker = func(context.Context) (*lock.Grant, error)
	for name, test := range map[string]struct {
		holders, looks int
		take           func(s *session.Session, i int) taker
	}{
		"writers": {1, 3, func(s *session.Session, _ int) taker { return lock.NewMutex(s, path).Lock }},
		"readers and writers": {1, 8, func(s *session.Session, i int) taker {
			if i%10 == 0 {
				return lock.NewMutex(s, path).Lock
			}
			return lock.NewRWMutex(s, path).RLock
		}},
		"permits": {50, 8, func(s *session.Session, _ int) taker { return lock.NewSemaphore(s, path, 50).Acquire }},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, eng, s := lone(t)
			var holders []*lock.Grant
			for range test.holders {
				holders = append(holders, testkit.Must(test.take(s, 0)(ctx))(t))
			}
			var looks atomic.Int64
			var calls []*call[struct{}]
			for i := range waiters {
				take := test.take(open(t, eng), i)
				calls = append(calls, startVoid(ctx, func(ctx context.Context) error {
					grant, err := take(ctx)
					if err != nil {
						return err
					}
					looks.Add(int64(grant.Looks()))
					return grant.Unlock(ctx)
				}))
			}
			awaitChildren(t, s, path, test.holders+waiters)
			testkit.OK(t, holders[len(holders)-1].Unlock(ctx))
			for _, c := range calls {
				c.succeeds(t)
			}
			if t.Logf("%d waiters looked %d times", waiters, looks.Load()); looks.Load() > int64(test.looks*waiters) {
				t.Fatalf("want at most %d looks each", test.looks)
			}
		})
	}
}

func TestAbandonedGrantsLeaveNothingInTheProcess(t *testing.T) {
	t.Parallel()
	const path = "/locks/abandoned"
	ctx, _, s := lone(t)
	var grants []*lock.Grant
	for range 3 {
		grants = append(grants, testkit.Must(lock.NewRWMutex(s, path).RLock(ctx))(t))
	}
	runtime.GC()
	wantEqual(t, "parties", lock.Parties(path), 1)
	runtime.KeepAlive(grants)
	testkit.OK(t, s.Close(ctx))
	testkit.Eventually(t, "the party is forgotten", func() bool {
		runtime.GC()
		return lock.Parties(path) == 0
	})
}
