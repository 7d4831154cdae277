package lock

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/session"
)

// A Semaphore admits up to a number of holders, in order of arrival, whichever of
// them releases first. It is safe for concurrent use.
type Semaphore struct {
	queue queue
	kind  kind
}

// NewSemaphore returns the semaphore at path, with n permits. All who use it at
// one time must agree on n; while nobody does, it may be given another size.
func NewSemaphore(s *session.Session, path string, n int) *Semaphore {
	return &Semaphore{queue{s, path}, kind{Permit, n}}
}

// Acquire waits for a permit, which [Grant.Unlock] returns. It fails as
// [Mutex.Lock] does, or with [ErrMismatch].
func (s *Semaphore) Acquire(ctx context.Context) (*Grant, error) {
	if err := checkSize(s.queue.path, s.kind); err != nil {
		return nil, err
	}
	return s.queue.acquire(ctx, s.kind, nil)
}

// TryAcquire fails with [ErrHeld] if Acquire would have to wait for another.
func (s *Semaphore) TryAcquire(ctx context.Context) (*Grant, error) {
	if err := checkSize(s.queue.path, s.kind); err != nil {
		return nil, err
	}
	return s.queue.try(ctx, s.kind)
}

func checkSize(path string, k kind) error {
	if k.size < 1 {
		return fmt.Errorf("lock: the size of %s must be at least 1, not %d", path, k.size)
	}
	return nil
}
