package znode

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/paddock/paddock/tree"
)

var benchValue = make([]byte, 100)

func benchPath(i int) string { return fmt.Sprintf("/app/key-%07d", i) }

// A driver applies transactions as the engine does: it publishes after each
// batch, and now and then takes what is unsaved.
type driver struct {
	*Tree
	batch, applied int
	txn, result    []byte
}

// newDriver returns a tree with the given number of keys, created in random order.
func newDriver(tb testing.TB, batch, keys int) *driver {
	d := &driver{Tree: New("/", 0, 0), batch: batch}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(keys) {
		d.apply(tb, tree.Put(benchPath(i), benchValue))
	}
	return d
}

func (d *driver) apply(tb testing.TB, ops ...tree.Op) {
	var err error
	if d.txn, err = EncodeTxn(d.txn[:0], ops); err != nil {
		tb.Fatal(err)
	}
	if d.result = d.Apply(d.txn, 1e18, isAlive, d.result[:0]); d.result[0] != succeeded {
		tb.Fatal(outcomes[d.result[0]])
	}
	if d.applied++; d.applied%d.batch == 0 {
		d.Publish()
	}
	if d.applied%10_000 == 0 {
		d.Unsaved()
	}
}

func benchPaths(n int) []string {
	paths := make([]string, n)
	for i, key := range rand.New(rand.NewPCG(2, 2)).Perm(n) {
		paths[i] = benchPath(key)
	}
	return paths
}

func eachBatchSize(b *testing.B, keys int, run func(*testing.B, *driver)) {
	for _, batch := range []int{1, 64} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			b.ReportAllocs()
			run(b, newDriver(b, batch, keys))
		})
	}
}

func BenchmarkSet(b *testing.B) {
	paths := benchPaths(4096)
	eachBatchSize(b, len(paths), func(b *testing.B, d *driver) {
		for i := 0; b.Loop(); i++ {
			d.apply(b, tree.Set(paths[i%len(paths)], benchValue, tree.AnyVersion))
		}
	})
}

func BenchmarkCreate(b *testing.B) {
	paths := benchPaths(100_000)
	eachBatchSize(b, 0, func(b *testing.B, d *driver) {
		for i := 0; b.Loop(); i++ {
			if i%len(paths) == 0 {
				d.Tree = New("/", 0, 0)
			}
			d.apply(b, tree.Create(paths[i%len(paths)], benchValue, tree.Parents()))
		}
	})
}

// BenchmarkLockCycle takes and releases a lock, each time among 63 held ones.
func BenchmarkLockCycle(b *testing.B) {
	eachBatchSize(b, 0, func(b *testing.B, d *driver) {
		var locks [64]struct {
			prefix, entry string
			token         tree.Revision
		}
		for i := range locks {
			locks[i].prefix = fmt.Sprintf("/locks/%d/app-0-W-", i)
			locks[i].entry = withSuffix(locks[i].prefix, 0)
		}
		for i := 0; b.Loop(); i++ {
			l := &locks[i%len(locks)]
			if l.token != 0 {
				d.apply(b, tree.CheckCreated(l.entry, l.token), tree.Delete(l.entry, tree.AnyVersion))
			}
			d.apply(b, tree.Create(l.prefix, nil, tree.Ephemeral(1), tree.Sequential(), tree.ContainerParents()))
			l.token = d.revision
		}
	})
}

func BenchmarkGet(b *testing.B) {
	paths := benchPaths(4096)
	var view tree.View = viewOf(newDriver(b, 64, len(paths)).Tree)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, err := view.Get(paths[i%len(paths)]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkEndSessionOfAMillion(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		d := newDriver(b, 256, 0)
		for range 1_000_000 {
			d.apply(b, tree.Create("/dir/", nil, tree.Ephemeral(1), tree.Sequential(), tree.Parents()))
		}
		b.StartTimer()
		d.EndSession(1, 0)
	}
}

func BenchmarkLoadAMillion(b *testing.B) {
	t := New("/", 0, 0)
	for i := range 1_000_000 {
		mustApply(b, t, tree.Put(benchPath(i), benchValue))
		t.Publish()
	}
	var records [][2]string
	for key, value := range t.Unsaved() {
		records = append(records, [2]string{string(key), string(value)})
	}
	for b.Loop() {
		_, err := Load("/", func(yield func(key, value []byte) bool) {
			var key, value []byte
			for _, r := range records {
				if key, value = append(key[:0], r[0]...), append(value[:0], r[1]...); !yield(key, value) {
					return
				}
			}
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkHeapOf200kNodes(b *testing.B) {
	liveHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before := liveHeap()
		d := newDriver(b, 64, 200_000)
		b.ReportMetric((liveHeap()-before)/(1<<20), "MiB")
		runtime.KeepAlive(d)
	}
}
