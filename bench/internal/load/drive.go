package load

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// An Op is one caller's turn.
type Op func(ctx context.Context) error

const (
	leadIn int32 = iota
	measuring
	over
)

// Drive repeats each op in a goroutine of its own, with no pause, and tallies the
// turns that end within the request's window. The first error ends it.
func Drive(ctx context.Context, r Request, ops ...Op) (Tally, error) {
	return drive(ctx, r, 1, ops)
}

// drive times one turn in stride, and yields after it if stride is above 1. That
// is for calls that cost less than reading the clock and never block.
func drive(ctx context.Context, r Request, stride int, ops []Op) (Tally, error) {
	var phase atomic.Int32
	var done atomic.Int64
	var measured atomic.Bool
	var warm atomic.Int64 // callers that have had a turn
	tally := NewTally()
	group, ctx := errgroup.WithContext(ctx)
	for _, op := range ops {
		group.Go(func() error {
			// A context for each caller, as in a server: a shared one's channel
			// would be a lock that all of them contend for.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if err := op(ctx); err != nil {
				return err
			}
			warm.Add(1)
			count := int64(0)
			defer func() { done.Add(count) }()
			for phase.Load() != over {
				for i := 1; i < stride && phase.Load() != over; i++ {
					if err := op(ctx); err != nil {
						return err
					}
					if phase.Load() == measuring {
						count++
					}
				}
				began, inWindow := time.Now(), phase.Load() == measuring
				if err := op(ctx); err != nil {
					return err
				}
				now := phase.Load()
				if now == measuring {
					count++
					if !measured.Load() {
						measured.Store(true)
					}
				}
				// A turn that outlasts the window is not counted, but its
				// latency is: it may be the worst of all.
				if now == measuring || inWindow {
					tally.Observe(time.Since(began))
				}
				if stride > 1 {
					runtime.Gosched()
				}
			}
			return nil
		})
	}

	await := func(condition func() bool) {
		for !condition() {
			if !Sleep(ctx, time.Millisecond) {
				return
			}
		}
	}
	if r.From.IsZero() {
		await(func() bool { return warm.Load() == int64(len(ops)) })
		r.From = time.Now().Add(r.Duration / 4)
	}
	Sleep(ctx, time.Until(r.From))
	began := time.Now()
	phase.Store(measuring)
	Sleep(ctx, r.Duration)
	await(measured.Load) // a turn may be longer than the window
	phase.Store(over)
	elapsed := time.Since(began)
	err := group.Wait()
	tally.Ops, tally.Elapsed = int(done.Load()), elapsed
	return tally, err
}

// Each calls do for every number below n, from so many goroutines.
func Each(ctx context.Context, n, callers int, do func(ctx context.Context, i int) error) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(n, callers) {
		group.Go(func() error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := do(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Sleep waits for d, and reports false if the context ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// callers returns the numbers of the callers that run on this member.
func (r Request) callers() []int {
	var numbers []int
	for i := r.Part; i < r.Callers; i += max(r.Parts, 1) {
		numbers = append(numbers, i)
	}
	return numbers
}
