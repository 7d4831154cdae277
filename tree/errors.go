package tree

import (
	"errors"
	"fmt"
)

// The reasons for which an operation fails. They come wrapped in an [*OpError]:
// match them with [errors.Is].
var (
	// ErrNoNode means that the node, or the parent of a new one, is missing.
	ErrNoNode = errors.New("node does not exist")
	// ErrNodeExists means that the path is taken.
	ErrNodeExists = errors.New("node already exists")
	// ErrBadVersion means that the node is at another version than was given.
	ErrBadVersion = errors.New("node is at another version")
	// ErrNotEmpty means that the node to delete has children.
	ErrNotEmpty = errors.New("node has children")
	// ErrEphemeralParent means that the parent of a new node is ephemeral.
	ErrEphemeralParent = errors.New("an ephemeral node cannot have children")
	// ErrFenced means that the node named by a [CheckCreated] is gone.
	ErrFenced = errors.New("fenced: the guarding node is gone")
	// ErrQuota means that a write would pass a limit made by [SetQuota].
	ErrQuota = errors.New("quota exceeded")
	// ErrBadPath means that a path breaks the rules of [ValidatePath].
	ErrBadPath = errors.New("invalid path")
	// ErrBadOp means that an operation's options or arguments make no sense.
	ErrBadOp = errors.New("invalid operation")
	// ErrTooLarge means that one of this package's Max limits was passed.
	ErrTooLarge = errors.New("too large")
)

// An OpError says which operation failed, and why.
type OpError struct {
	Index int    // the operation's place in its transaction, from 0
	Path  string // as the caller gave it
	Err   error
}

// Error names the path, cut short if it is very long, and the cause. It names
// the index too, unless that is 0.
func (e *OpError) Error() string {
	if e.Index == 0 {
		return fmt.Sprintf("%.256q: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("op %d, %.256q: %v", e.Index, e.Path, e.Err)
}

// Unwrap returns the cause.
func (e *OpError) Unwrap() error { return e.Err }
