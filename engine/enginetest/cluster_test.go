package enginetest_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

func TestClusterIsReadyAndEndsWithTheTest(t *testing.T) {
	var engines []*engine.Engine
	t.Run("user", func(t *testing.T) {
		c := enginetest.NewCluster(t, 3)
		put(t, c.Engine(0), "/a")
		testkit.Must(c.Engine(2).Get(testkit.Context(t), "/a"))(t)
		lone := enginetest.New(t)
		if has(lone, "/a") || len(lone.Status().Members) != 1 {
			t.Errorf("the lone member is not alone: %+v", lone.Status())
		}
		engines = append(c.Engines(), lone)
	})
	for i, e := range engines {
		if e.Err() == nil {
			t.Errorf("engine %d outlives its test", i)
		}
	}
}

func TestObserverJoinsOnceItCan(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, c *enginetest.Cluster) {
		put(t, c.Engine(0), "/a")
		if first := c.AddObserver(); !has(c.Engine(first), "/a") || !c.Engine(0).Status().Members[first].Observer {
			t.Fatalf("no observer has caught up: %+v", c.Engine(first).Status())
		}
		c.Stop(0)
		late := c.StartObserver()
		c.Restart(0)
		if c.AwaitReady(late); !has(c.Engine(late), "/a") {
			t.Error("the observer is ready without the tree")
		}
	})
}

func TestObserverLapseDropsAnAbsentObserver(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, c *enginetest.Cluster) {
		c.Stop(c.AddObserver())
		for _, want := range []int{2, 1} {
			time.Sleep(7 * time.Second)
			if members := c.Engine(0).Status().Members; len(members) != want {
				t.Fatalf("got members %+v; want %d", members, want)
			}
		}
	}, enginetest.ObserverLapse(10*time.Second))
}

func TestTryRestartReportsARefusal(t *testing.T) {
	inBubble(t, 3, func(t *testing.T, c *enginetest.Cluster) {
		testkit.OK(t, c.Engine(0).Remove(testkit.Context(t), c.Name(2)))
		testkit.Receive(t, "the removed member to stop", c.Engine(2).Done())
		_, err := c.TryRestart(2)
		testkit.Is(t, err, engine.ErrRemoved)
	})
}

func TestExpireEndsASessionAndItsNodes(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, c *enginetest.Cluster) {
		e := c.Engine(0)
		s := testkit.Must(e.NewSession(t.Context()))(t)
		testkit.Must(e.Create(t.Context(), "/mine", nil, tree.Ephemeral(s.ID())))(t)
		enginetest.Expire(t, s)
		testkit.Is(t, context.Cause(s.Context()), session.ErrExpired)
		if has(e, "/mine") {
			t.Error("the ephemeral is still there")
		}
	})
}

func TestLoggerHearsTheMembers(t *testing.T) {
	var log bytes.Buffer
	t.Run("user", func(t *testing.T) { enginetest.New(t, enginetest.Logger(slog.New(slog.NewTextHandler(&log, nil)))) })
	if !strings.Contains(log.String(), "member=m0") {
		t.Errorf("got log %q", log.String())
	}
}

// Pebble keeps channels in a global pool, for writing large tables. One that went
// from a bubble to another test would end the process.
func TestBubblesAndPlainTestsShareAProcess(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would empty the pool
	writeTables := func(t *testing.T) {
		c := enginetest.NewCluster(t, 1)
		for i := range 40 {
			testkit.Must(c.Engine(0).Put(t.Context(), fmt.Sprint("/", i), make([]byte, 20<<10)))(t)
		}
		c.Crash(0)
		testkit.Must(c.Restart(0).Get(testkit.Context(t), "/39"))(t)
	}
	for range 3 {
		synctest.Test(t, writeTables)
		writeTables(t)
	}
}

func BenchmarkClusterReady(b *testing.B) {
	for _, voters := range []int{1, 3, 5} {
		b.Run(fmt.Sprintf("voters=%d", voters), func(b *testing.B) {
			for b.Loop() {
				scope := &scopedTB{TB: b}
				enginetest.NewCluster(scope, voters)
				b.StopTimer()
				scope.cleanup()
				b.StartTimer()
			}
		})
	}
}

// A scopedTB lets a benchmark close each cluster before it makes the next.
type scopedTB struct {
	testing.TB
	cleanup func()
}

func (s *scopedTB) Cleanup(f func()) { s.cleanup = f }
