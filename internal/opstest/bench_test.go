package opstest

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
)

// timeWrites has callers write through each member for as long as more allows,
// and returns how long each write took, shortest first.
func timeWrites(b *testing.B, engines []*engine.Engine, paths []string, callers int, more func() bool) []time.Duration {
	var writing sync.WaitGroup
	times, data := make([][]time.Duration, callers*len(engines)), make([]byte, smallWrite)
	for i := range times {
		writing.Go(func() {
			for eng, path := engines[i/callers], fmt.Sprint(paths[i%len(paths)], i); more(); {
				start := time.Now()
				if _, err := eng.Put(b.Context(), path, data); err != nil {
					b.Error(err)
					return
				}
				times[i] = append(times[i], time.Since(start))
			}
		})
	}
	writing.Wait()
	return slices.Sorted(slices.Values(slices.Concat(times...)))
}

// One operation restarts each of three voters in turn, while 16 callers on each
// of the other two write to the root and to a mount.
func BenchmarkRollingRestart(b *testing.B) {
	s := newSite(b, 3)
	j := s.found()
	var pauses []time.Duration
	for b.Loop() {
		for i := range s.engines {
			var back atomic.Bool
			times, others := make(chan []time.Duration, 1), slices.Delete(slices.Clone(s.engines), i, i+1)
			go func() {
				times <- timeWrites(b, others, []string{"/k", mount + "/k"}, 16, func() bool { return !back.Load() })
			}()
			j.fill(b, others[0], 50) // so that the load is on
			s.restart(i)
			back.Store(true)
			pauses = append(pauses, slices.Max(<-times))
		}
	}
	slices.Sort(pauses)
	b.ReportMetric(pauses[len(pauses)/2].Seconds()*1e3, "median-pause-ms")
	b.ReportMetric(slices.Max(pauses).Seconds()*1e3, "longest-pause-ms")
}

// The load is on the leader of three voters. All members share this process, so
// the figures include the observers' own work.
func BenchmarkWriteWithObservers(b *testing.B) {
	for _, observers := range []int{0, 20} {
		b.Run(fmt.Sprint("observers=", observers), func(b *testing.B) {
			s := newSite(b, 3)
			s.startAll()
			for i := range observers {
				testkit.OK(b, open(b, s.observer(fmt.Sprint("o", i))).Sync(testkit.Context(b)))
			}
			testkit.OK(b, s.engines[0].MoveLeader(testkit.Context(b), "a"))
			for _, callers := range []int{1, 256} {
				b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
					var begun atomic.Int64
					times := timeWrites(b, s.engines[:1], []string{"/k"}, callers, func() bool { return begun.Add(1) <= int64(b.N) })
					b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
					b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs")
					b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
				})
			}
		})
	}
}
