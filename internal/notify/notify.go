// Package notify wakes goroutines that wait for a state to change.
package notify

import "sync/atomic"

// A Broadcast wakes any number of waiters. The zero value is ready to use.
type Broadcast struct {
	next atomic.Pointer[chan struct{}]
}

// Next returns a channel that the next Notify closes. To miss no change, call
// it before looking at the state.
func (b *Broadcast) Next() <-chan struct{} {
	for {
		if next := b.next.Load(); next != nil {
			return *next
		}
		next := make(chan struct{})
		if b.next.CompareAndSwap(nil, &next) {
			return next
		}
	}
}

// Notify wakes all who wait.
func (b *Broadcast) Notify() {
	if next := b.next.Swap(nil); next != nil {
		close(*next)
	}
}

// A Bell wakes one worker, and remembers a ring that came while it was busy.
type Bell chan struct{}

// NewBell returns a silent Bell.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
