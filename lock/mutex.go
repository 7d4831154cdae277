package lock

import (
	"context"

	"github.com/paddock/paddock/session"
)

// A Mutex is a fair, exclusive lock. It holds no state, and is safe for concurrent
// use: goroutines that share it, or its session, exclude one another as members do.
type Mutex struct{ queue queue }

// NewMutex returns the lock at path. It is the write side of the [RWMutex] there.
func NewMutex(s *session.Session, path string) *Mutex { return &Mutex{queue{s, path}} }

// Lock waits for all who asked earlier. It fails if ctx or the session ends, or
// with [ErrLost]. The context bounds the wait only, and not the grant.
func (m *Mutex) Lock(ctx context.Context) (*Grant, error) { return m.queue.acquire(ctx, writer, nil) }

// TryLock fails with [ErrHeld] if Lock would have to wait for another. It does
// wait for the cluster, and by then has left the queue again.
func (m *Mutex) TryLock(ctx context.Context) (*Grant, error) { return m.queue.try(ctx, writer) }

// An RWMutex is a lock for any number of readers or one writer, in order of
// arrival, so that neither starves. It is safe for concurrent use.
type RWMutex struct{ Mutex }

// NewRWMutex returns the lock at path.
func NewRWMutex(s *session.Session, path string) *RWMutex { return &RWMutex{Mutex{queue{s, path}}} }

// RLock waits for the writers who asked earlier, and fails as [Mutex.Lock] does.
func (m *RWMutex) RLock(ctx context.Context) (*Grant, error) {
	return m.queue.acquire(ctx, reader, nil)
}

// TryRLock fails with [ErrHeld] if a writer holds the lock or waits for it.
func (m *RWMutex) TryRLock(ctx context.Context) (*Grant, error) { return m.queue.try(ctx, reader) }
