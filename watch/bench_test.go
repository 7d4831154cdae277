package watch_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/watch"
)

var value = strings.Repeat("x", 100)

// BenchmarkFanOut times one write until every watcher has returned from Next.
func BenchmarkFanOut(b *testing.B) {
	for _, n := range []int{10, 1000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			m := newMember(b)
			var received sync.WaitGroup
			for range n {
				w := m.watch("/a", watch.Node)
				go func() {
					for _, err := range w.Events(b.Context()) {
						if err == nil {
							received.Done()
						}
					}
				}()
			}
			round := func() time.Duration {
				received.Add(n)
				defer received.Wait()
				start := time.Now()
				m.write(put("/a", value))
				return time.Since(start)
			}
			round() // until all are waiting
			var writing time.Duration
			for b.Loop() {
				writing += round()
			}
			b.ReportMetric(float64(writing.Nanoseconds())/float64(b.N), "writer-ns/op")
		})
	}
}

// BenchmarkPublish times the hub's share of a write that no watcher wants.
func BenchmarkPublish(b *testing.B) {
	for _, n := range []int{0, 100_000} {
		b.Run(fmt.Sprint(n, " bystanders"), func(b *testing.B) {
			m := newMember(b)
			m.write(put("/a/b/c", value))
			for i := range n {
				m.watch(fmt.Sprint("/a/", i), watch.Scope(i%3))
			}
			_, err := m.apply(put("/a/b/c", value))
			m.must(err)
			snapshot, changes := m.trees[znode.RootShard].Publish()
			for b.Loop() {
				m.Hub.Publish(znode.RootShard, snapshot, changes)
			}
		})
	}
}

// BenchmarkLocalWatch times what a lock does to look at the entry before its own.
func BenchmarkLocalWatch(b *testing.B) {
	m, ctx := newMember(b), context.Background()
	m.write(put("/locks/a/entry", ""))
	for b.Loop() {
		w, err := m.Watch(ctx, "/locks/a/entry", watch.Node, watch.Local(), watch.Initial())
		if err == nil {
			_, err = w.Next(ctx)
		}
		if err != nil {
			b.Fatal(err)
		}
		w.Close()
	}
}

func BenchmarkCache(b *testing.B) {
	for _, n := range []int{10, 10_000} {
		m := newMember(b)
		for i := range n {
			m.write(put(fmt.Sprint("/s/", i), value))
		}
		b.Run(fmt.Sprint(n, "/load"), func(b *testing.B) {
			for b.Loop() {
				c, err := watch.NewCache(b.Context(), m, "/s", watch.Children)
				m.must(err)
				c.Close()
			}
		})
		shown := make(chan struct{}, 1)
		c := m.cache("/s", watch.Children, watch.OnChange(func([]watch.Event) { shown <- struct{}{} }))
		<-shown
		b.Run(fmt.Sprint(n, "/update"), func(b *testing.B) {
			for b.Loop() {
				m.write(put("/s/5", value))
				<-shown
			}
		})
		b.Run(fmt.Sprint(n, "/get"), func(b *testing.B) {
			for b.Loop() {
				c.Get("/s/5")
			}
		})
		c.Close()
	}
}
