package lock

import "errors"

// Match these with errors.Is. When a session ends, calls and contexts report its
// own cause instead, which matches session.ErrExpired.
var (
	// ErrHeld means that a Try call would have had to wait.
	ErrHeld = errors.New("lock: held or awaited by another")
	// ErrReleased is the cause of a grant's context once its holder gives it up.
	ErrReleased = errors.New("lock: released")
	// ErrLost means that someone else deleted a holder's or a waiter's entry.
	ErrLost = errors.New("lock: lost: its entry was deleted")
	// ErrNoLeader means that an election has no candidate.
	ErrNoLeader = errors.New("lock: no leader")
	// ErrMismatch means that a semaphore's or a double barrier's path is in use
	// with another size, or by another recipe.
	ErrMismatch = errors.New("lock: its users disagree")
)
