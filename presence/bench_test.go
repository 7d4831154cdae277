package presence_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/presence"
)

// withGroups runs a benchmark on groups of each size. Its await returns once a
// roster has reported so many more changes. A herd would show in allocations.
func withGroups(b *testing.B, run func(b *testing.B, o *owner, size int, await func(changes int))) {
	for _, size := range []int{10, 10_000} {
		b.Run(fmt.Sprint("members=", size), func(b *testing.B) {
			eng, changes := enginetest.New(b), make(chan struct{}, 2*size)
			roster := testkit.Must(ports.Follow(b.Context(), eng, func(presence.Change[int]) { changes <- struct{}{} }))(b)
			defer roster.Close()
			await := func(n int) {
				for range n {
					<-changes
				}
			}
			o := newOwner(eng)
			var joining errgroup.Group
			for i := range size {
				joining.Go(func() error {
					_, err := ports.Join(b.Context(), o.Keeper, fmt.Sprint(i), i)
					return err
				})
			}
			testkit.OK(b, joining.Wait())
			await(size)
			b.ReportAllocs()
			run(b, o, size, await)
		})
	}
}

func BenchmarkJoinUpdateLeave(b *testing.B) {
	withGroups(b, func(b *testing.B, o *owner, _ int, await func(int)) {
		for b.Loop() {
			member := testkit.Must(ports.Join(b.Context(), o.Keeper, "newcomer", 1))(b)
			testkit.OK(b, member.Set(b.Context(), 2))
			testkit.OK(b, member.Close(b.Context()))
			await(3)
		}
	})
}

func BenchmarkReturnAfterExpiry(b *testing.B) {
	withGroups(b, func(b *testing.B, o *owner, size int, await func(int)) {
		for b.Loop() {
			enginetest.Expire(b, o.latest())
			await(2 * size)
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/member")
	})
}
