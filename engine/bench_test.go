package engine_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

var (
	payload     = make([]byte, 100)
	callerCount = []int{1, 256}
	crowdSizes  = []int{10, 10_000}
)

// atEachSize runs a benchmark on a lone member and on the leader of three, with
// real directories and sockets, for each n.
func atEachSize(b *testing.B, unit string, sizes []int, run func(b *testing.B, u user, n int)) {
	for _, members := range []int{1, 3} {
		for _, n := range sizes {
			b.Run(fmt.Sprintf("members=%d/%s=%d", members, unit, n), func(b *testing.B) {
				eng := openAll(b, realConfigs(b, members))[0]
				if members > 1 {
					testkit.OK(b, eng.MoveLeader(b.Context(), eng.Status().Name))
				}
				b.ReportAllocs()
				run(b, user{&eng.Handle, b, b.Context()}, n)
			})
		}
	}
}

// share has the callers make b.N calls between them.
func share(b *testing.B, callers int, call func(caller int) error) {
	var made atomic.Int64
	b.ResetTimer()
	together(b, callers, func(caller int) (err error) {
		for err == nil && made.Add(1) <= int64(b.N) {
			err = call(caller)
		}
		return err
	})
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
}

// fill makes n children of /dir, and returns their paths.
func (u user) fill(n int, opts ...tree.CreateOption) (paths []string) {
	op := tree.Create("/dir/", payload, append(opts, tree.Sequential(), tree.Parents())...)
	for _, node := range u.multi(slices.Repeat([]tree.Op{op}, n)...) {
		paths = append(paths, node.Path)
	}
	return paths
}

func BenchmarkWrite(b *testing.B) {
	atEachSize(b, "callers", callerCount, func(b *testing.B, u user, callers int) {
		paths := u.fill(callers)
		share(b, callers, func(i int) error { return errOf(u.Set(u.ctx, paths[i], payload, tree.AnyVersion)) })
	})
}

func BenchmarkRead(b *testing.B) {
	atEachSize(b, "callers", callerCount, func(b *testing.B, u user, callers int) {
		paths := u.fill(callers)
		share(b, callers, func(i int) error { return errOf(u.Get(u.ctx, paths[i])) })
	})
}

func BenchmarkLocalRead(b *testing.B) {
	atEachSize(b, "nodes", crowdSizes, func(b *testing.B, u user, nodes int) {
		paths := u.fill(nodes)
		for i := 0; b.Loop(); i++ {
			if _, err := u.View().Get(paths[i%nodes]); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkOpenUntilFirstWrite(b *testing.B) {
	for _, members := range []int{1, 3} {
		b.Run(fmt.Sprint("members=", members), func(b *testing.B) {
			for b.Loop() {
				var engines []*engine.Engine
				for _, config := range realConfigs(b, members) {
					engines = append(engines, testkit.Must(engine.Open(config))(b))
				}
				use(b, engines[0]).put("/x", "")
				b.StopTimer()
				closeAll(b, engines)
				b.StartTimer()
			}
		})
	}
}

func BenchmarkUpdateOneCounter(b *testing.B) {
	atEachSize(b, "callers", crowdSizes, func(b *testing.B, u user, callers int) {
		share(b, callers, func(int) error { return errOf(u.Update(u.ctx, "/count", increment)) })
	})
}

func BenchmarkPageOfFive(b *testing.B) {
	atEachSize(b, "nodes", crowdSizes, func(b *testing.B, u user, nodes int) {
		middle := u.get(u.fill(nodes)[nodes/2-1]).Name()
		for b.Loop() {
			count := 0
			for range u.View().ChildrenAfter("/dir", middle) {
				if count++; count == 5 {
					break
				}
			}
		}
	})
}

// BenchmarkTTL times one node from its creation to its expiry, among others that last.
func BenchmarkTTL(b *testing.B) {
	atEachSize(b, "nodes", crowdSizes, func(b *testing.B, u user, nodes int) {
		u.fill(nodes, tree.TTL(time.Hour))
		w := u.watch("/dir/brief", watch.Node)
		for b.Loop() {
			u.create("/dir/brief", tree.TTL(time.Nanosecond))
			u.expect(w, "created /dir/brief", "deleted /dir/brief")
		}
	})
}

func BenchmarkWriteUnderQuota(b *testing.B) {
	atEachSize(b, "nodes", crowdSizes, func(b *testing.B, u user, nodes int) {
		u.fill(nodes)
		u.multi(tree.SetQuota("/dir", tree.Quota{Nodes: int64(2 * nodes)}))
		for b.Loop() {
			u.multi(tree.Create("/dir/extra", payload), tree.Delete("/dir/extra", 0))
		}
	})
}

func BenchmarkContainerInANamespace(b *testing.B) {
	atEachSize(b, "nodes", []int{10, 10_000}, func(b *testing.B, u user, n int) {
		u.fill(n)
		team := testkit.Must(u.Namespace(b.Context(), "/team"))(b)
		reports := team.ReadOnly()
		for b.Loop() {
			testkit.Must(team.Create(b.Context(), "/box/item", nil, tree.ContainerParents()))(b)
			testkit.OK(b, team.Delete(b.Context(), "/box/item", tree.AnyVersion))
			if testkit.Must(reports.Exists(b.Context(), "/box"))(b) {
				b.Fatal("the container has stayed")
			}
		}
	})
}
