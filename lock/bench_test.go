package lock_test

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
)

// A crowd is a number of participants, each with a session on one lone member.
type crowd struct {
	*testing.B
	ctx      context.Context
	eng      *engine.Engine
	sessions []*session.Session
	looks    atomic.Int64
}

// benchmarkCrowds repeats a round with 10 and with 10,000 participants, and
// reports figures for each participant's turn. With no herd and no quadratic
// cost, they are alike for both.
func benchmarkCrowds(b *testing.B, round func(*crowd)) {
	for _, n := range []int{10, 10_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			c := &crowd{B: b, ctx: b.Context(), eng: enginetest.New(b), sessions: make([]*session.Session, n)}
			together(b, n, func(i int) (err error) {
				c.sessions[i], err = c.eng.NewSession(c.ctx, session.TTL(time.Hour))
				return err
			})
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for b.Loop() {
				round(c)
			}
			runtime.ReadMemStats(&after)
			turns := float64(b.N * n)
			b.ReportMetric(float64(b.Elapsed())/turns, "ns/op")
			b.ReportMetric(float64(after.Mallocs-before.Mallocs)/turns, "allocs/turn")
			b.ReportMetric(float64(c.eng.Status().Counters.Writes)/turns, "writes/turn")
			if looks := c.looks.Load(); looks > 0 {
				b.ReportMetric(float64(looks)/turns, "looks/turn")
			}
		})
	}
}

// all has every participant call turn. Once they all have an entry in dir, it
// calls begin, unless that is nil.
func (c *crowd) all(turn func(*session.Session) error, dir string, begin func() error) {
	n := len(c.sessions)
	full := children(c.eng.View(), dir) + n
	together(c, n+1, func(i int) error {
		if i < n {
			return turn(c.sessions[i])
		} else if begin == nil {
			return nil
		}
		for children(c.eng.View(), dir) < full {
			runtime.Gosched()
		}
		return begin()
	})
}

// queueUp has all wait behind the given holders, and then pass through. Only the
// last holder releases until they have.
func (c *crowd) queueUp(take func(*session.Session) (*lock.Grant, error), holders ...*lock.Grant) {
	c.all(func(s *session.Session) error {
		grant, err := take(s)
		if err != nil {
			return err
		}
		c.looks.Add(int64(grant.Looks()))
		return grant.Unlock(c.ctx)
	}, path, func() error { return holders[len(holders)-1].Unlock(c.ctx) })
	for _, holder := range holders {
		testkit.OK(c, holder.Unlock(c.ctx))
	}
}

func (c *crowd) hold() *lock.Grant {
	return testkit.Must(lock.NewMutex(c.sessions[0], path).Lock(c.ctx))(c)
}

func BenchmarkMutex(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		c.queueUp(func(s *session.Session) (*lock.Grant, error) { return lock.NewMutex(s, path).Lock(c.ctx) }, c.hold())
	})
}

func BenchmarkReadersBehindAWriter(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		c.queueUp(func(s *session.Session) (*lock.Grant, error) { return lock.NewRWMutex(s, path).RLock(c.ctx) }, c.hold())
	})
}

func BenchmarkDowngrade(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		c.all(func(s *session.Session) error {
			grant, err := lock.NewMutex(s, path).Lock(c.ctx)
			if err == nil {
				grant, err = grant.Downgrade(c.ctx)
			}
			if err != nil {
				return err
			}
			return grant.Unlock(c.ctx)
		}, path, nil)
	})
}

func BenchmarkSemaphore(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		take := func(s *session.Session) (*lock.Grant, error) { return lock.NewSemaphore(s, path, 3).Acquire(c.ctx) }
		hold := func() *lock.Grant { return testkit.Must(take(c.sessions[0]))(c) }
		c.queueUp(take, hold(), hold(), hold())
	})
}

// Half of the crowd holds a permit while the other half waits for one.
func BenchmarkWideSemaphore(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		full := make(chan struct{})
		c.all(func(s *session.Session) error {
			grant, err := lock.NewSemaphore(s, path, len(c.sessions)/2).Acquire(c.ctx)
			if err != nil {
				return err
			}
			<-full
			c.looks.Add(int64(grant.Looks()))
			return grant.Unlock(c.ctx)
		}, path, func() error { close(full); return nil })
	})
}

func BenchmarkElection(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		c.queueUp(func(s *session.Session) (*lock.Grant, error) {
			election := lock.NewElection(s, path)
			if _, err := election.Leader(c.ctx); err != nil {
				return nil, err
			}
			return election.Campaign(c.ctx, []byte("app-0:8080"))
		}, c.hold())
	})
}

func BenchmarkAll(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		c.all(func(s *session.Session) error {
			set, err := lock.All(c.ctx, s, map[string]lock.Mode{"/a": lock.Read, "/b": lock.Write})
			if err != nil {
				return err
			}
			return set.Unlock(c.ctx)
		}, path, nil)
	})
}

func BenchmarkBarrier(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		barrier := lock.NewBarrier(c.sessions[0], path)
		testkit.OK(c, barrier.Raise(c.ctx))
		n := len(c.sessions)
		together(c, n+1, func(i int) error {
			if i < n {
				return lock.NewBarrier(c.sessions[i], path).Wait(c.ctx)
			}
			for c.eng.Status().Watchers < n {
				runtime.Gosched()
			}
			return barrier.Lower(c.ctx)
		})
	})
}

func BenchmarkDoubleBarrier(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		c.all(func(s *session.Session) error {
			participant, err := lock.NewDoubleBarrier(s, path, len(c.sessions)).Enter(c.ctx)
			if err != nil {
				return err
			}
			return participant.Leave(c.ctx)
		}, path, nil)
	})
}

// Every worker waits before the first task comes, and none completes its own until
// all have one.
func BenchmarkWorkQueue(b *testing.B) {
	benchmarkCrowds(b, func(c *crowd) {
		var idle sync.WaitGroup
		idle.Add(len(c.sessions))
		c.all(func(s *session.Session) error {
			task, err := lock.NewWorkQueue(s, path).Take(c.ctx)
			if idle.Done(); err != nil {
				return err
			}
			idle.Wait()
			return task.Complete(c.ctx)
		}, path+"/workers", func() (err error) {
			for i := 0; i < len(c.sessions) && err == nil; i++ {
				err = lock.NewWorkQueue(c.sessions[i], path).Put(c.ctx, nil, lock.Priority(i%5))
			}
			return err
		})
	})
}

// Each operation is a Lock and an Unlock, by one of 64 sessions on three members.
func BenchmarkSeparateLocks(b *testing.B) {
	cluster := enginetest.NewCluster(b, 3)
	mutexes := make([]*lock.Mutex, 64)
	for i := range mutexes {
		mutexes[i] = lock.NewMutex(open(b, cluster.Engine(i%3)), "/locks/"+strconv.Itoa(i))
	}
	var done atomic.Int64
	b.ReportAllocs()
	b.ResetTimer()
	together(b, len(mutexes), func(i int) error {
		for done.Add(1) <= int64(b.N) {
			grant, err := mutexes[i].Lock(b.Context())
			if err == nil {
				err = grant.Unlock(b.Context())
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
}
