// Package load is the part of the benchmark that runs inside a member: the
// workloads that all systems share, and the protocol by which the driver asks
// for them. It links none of the systems, so that a member's memory is its own.
package load

import "context"

// A System is one member of a cluster, or a client of that member alone.
type System interface {
	Status(ctx context.Context) (Status, error)
	// Mkdir makes sure that nodes can be created in dir, a child of the root.
	Mkdir(ctx context.Context, dir string) error
	// CreateAll creates the entries in one transaction.
	CreateAll(ctx context.Context, entries []Entry) error
	Set(ctx context.Context, key string, value []byte) error
	// Get is linearizable.
	Get(ctx context.Context, key string) ([]byte, error)
	// LocalGet reads the member's own copy, which may lag.
	LocalGet(ctx context.Context, key string) ([]byte, error)
	// Watch returns once no later write can be missed.
	Watch(ctx context.Context, key string) (Watcher, error)
	// NewMutex opens a session of its own for the lock at path.
	NewMutex(ctx context.Context, path string) (Mutex, error)
	Close() error
}

// Status is a member's place in its cluster.
type Status struct {
	Ready, Leads bool
	Term         uint64 // rises with each election
}

// An Entry is a key with its value.
type Entry struct {
	Key   string
	Value []byte
}

// A Watcher follows one key.
type Watcher interface {
	// Next waits for a change, and returns the new value.
	Next(ctx context.Context) ([]byte, error)
	Close()
}

// A Mutex is one session's handle on a lock.
type Mutex interface {
	Lock(ctx context.Context) error
	Unlock(ctx context.Context) error
	// Close ends the session.
	Close(ctx context.Context) error
}
