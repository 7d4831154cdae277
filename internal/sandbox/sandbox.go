// Package sandbox lets enginetest put a member in a world of its own making.
package sandbox

import (
	"context"
	"net"
	"time"

	"github.com/lni/vfs"
)

// A Sandbox replaces what a member takes from its machine. A zero field leaves
// the real thing in place.
type Sandbox struct {
	FS     vfs.FS
	Listen func(addr string) (net.Listener, error)
	Dial   func(ctx context.Context, addr string) (net.Conn, error)

	// Now is the wall clock, which only ever stamps nodes.
	Now func() time.Time
	// ClockRate is the speed of the clock that times leases: at 1.05 it gains 5%.
	ClockRate float64

	// Power ends when the machine dies. The member stops at once, says nothing
	// more to its peers or its disk, and reports the context's cause.
	Power context.Context

	// LogBudget is how many bytes a shard logs between compactions.
	LogBudget uint64
	// ObserverLapse is how long an observer may be absent before it is dropped.
	ObserverLapse time.Duration
}
