package replication

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/notify"
)

// A barrier makes reads linearizable. All who wait share one ReadIndex, which
// begins after the last of them has arrived.
type barrier struct {
	replica *replica
	next    atomic.Pointer[round]
	work    notify.Bell
	passed  atomic.Bool   // a round has, in this run
	usual   time.Duration // about how long one takes
}

type round struct {
	readers atomic.Int32
	done    chan struct{}
	err     error
}

func newBarrier(r *replica) *barrier {
	b := &barrier{replica: r, work: notify.NewBell()}
	b.next.Store(&round{done: make(chan struct{})})
	return b
}

func (b *barrier) wait(ctx context.Context) error {
	switch {
	case b.replica.ctx.Err() != nil:
		return b.replica.err()
	case ctx.Err() != nil:
		return ctx.Err()
	case b.passed.Load() && len(b.replica.node.directory().Roster.Members) == 1:
		return nil // nobody else can have seen what this member has not
	}
	joined := b.next.Load()
	if joined.readers.Add(1) == 1 {
		b.work.Ring()
	}
	select {
	case <-joined.done:
		return joined.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *barrier) run() {
	for crowd := int32(0); ; {
		select {
		case <-b.work:
		case <-b.replica.ctx.Done():
			last := b.next.Load() // stays, for latecomers
			last.err = b.replica.err()
			close(last.done)
			return
		}
		if crowd > 1 {
			runtime.Gosched() // as proposer.gather does
		}
		current := b.next.Swap(&round{done: make(chan struct{})})
		if current.err = b.confirm(); current.err == nil {
			b.passed.Store(true)
		}
		crowd = current.readers.Load()
		close(current.done)
	}
}

// confirm repeats ReadIndex until one succeeds. A leader that is new ignores it
// without a word, and an answer can be lost, so each try has a time limit.
func (b *barrier) confirm() error {
	r := b.replica
	limit := backoff.Backoff{First: 20*time.Millisecond + 4*b.usual, Limit: time.Second}
	start := time.Now()
	var earlier []<-chan readOutcome
	for r.ctx.Err() == nil {
		var used route
		if r.node.await(r.ctx, func() bool { used = r.route(); return used.open() }) != nil {
			break
		}
		outcome := r.node.host.readIndex(r)
		if b.awaitOutcome(outcome, used, limit.Next()) || slowSuccess(earlier) {
			if r.ctx.Err() == nil { // a fenced member only pretends to apply
				b.usual += (min(time.Since(start), limit.First) - b.usual) / 8
				return nil
			}
		}
		if r.route() != used {
			limit.Reset()
		}
		earlier = append(earlier[max(0, len(earlier)-maxEarlierReads):], outcome)
	}
	return r.err()
}

// maxEarlierReads is how many tries, given up on, are still listened to. On a
// member that lags, each takes longer than any time limit.
const maxEarlierReads = 32

func slowSuccess(earlier []<-chan readOutcome) bool {
	for _, outcome := range earlier {
		select {
		case result := <-outcome:
			if result.Completed() {
				return true
			}
		default:
		}
	}
	return false
}

func (b *barrier) awaitOutcome(outcome <-chan readOutcome, used route, limit time.Duration) bool {
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	for {
		changed := b.replica.node.changed.Next()
		if b.replica.route() != used {
			return false
		}
		select {
		case result := <-outcome:
			if result.Completed() {
				return true
			}
			outcome = nil // refused: sit out the limit, as a pause
		case <-changed:
		case <-timeout.C:
			return false
		case <-b.replica.ctx.Done():
			return false
		}
	}
}
