// Package backoff spaces out retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Backoff yields pauses that double from First to Limit. Each is drawn from
// the upper half of its range, so that members do not retry in step.
type Backoff struct {
	First, Limit time.Duration
	current      time.Duration
}

// Next returns the next pause.
func (b *Backoff) Next() time.Duration {
	b.current = min(max(b.First, 2*b.current), b.Limit)
	return b.current/2 + rand.N(b.current/2+1)
}

// Reset starts again from First.
func (b *Backoff) Reset() { b.current = 0 }

// Wait sleeps for the next pause, or until wake delivers; wake may be nil. It
// reports whether ctx is still live.
func (b *Backoff) Wait(ctx context.Context, wake <-chan struct{}) bool {
	return Sleep(ctx, b.Next(), wake)
}

// Sleep is Wait for a fixed time.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
