package replication

import (
	"net"
	"slices"
	"sync"
	"time"
)

const (
	maxStrangers    = 128
	strangerTimeout = 5 * time.Second
)

// strangers are the callers that have yet to prove themselves. There are few and
// none stays long, so they cannot use up the host's file descriptors; and the
// oldest makes room, so they cannot keep out a member, which needs a moment.
type strangers struct {
	mu      sync.Mutex
	waiting []net.Conn
}

// add holds a caller until proved is called, and closes it if that takes too long.
func (s *strangers) add(caller net.Conn) (proved func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == maxStrangers {
		_ = s.waiting[0].Close()
		s.waiting = slices.Delete(s.waiting, 0, 1)
	}
	s.waiting = append(s.waiting, caller)
	timeout := time.AfterFunc(strangerTimeout, func() { _ = caller.Close() })
	return func() {
		timeout.Stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiting = slices.DeleteFunc(s.waiting, func(other net.Conn) bool { return other == caller })
	}
}
