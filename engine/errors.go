package engine

import (
	"errors"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/replication"
)

// Errors of calls. Match them with errors.Is.
var (
	// ErrClosed means that the engine has been closed.
	ErrClosed = replication.ErrClosed
	// ErrUnknownOutcome comes together with the cause when a write's context ends,
	// or its member stops, after the write may have been proposed. It may have been
	// applied, or may be later, at most once. A member that lags can also return it
	// for a write under a path that was emptied and unmounted meanwhile.
	ErrUnknownOutcome = replication.ErrUnknownOutcome
	// ErrCrossShard refuses a transaction, or a delete, that reaches across a mount.
	ErrCrossShard = op.ErrCrossShard
	// ErrReadOnly refuses a write, or a session, on a [Handle.ReadOnly] handle.
	ErrReadOnly = errors.New("paddock: the handle is read-only")
	// ErrNotMounted means that [Engine.Unmount] found an ordinary node at the path.
	ErrNotMounted = errors.New("node is not a mount point")
)

// Errors of changes to the membership.
var (
	// ErrNoMember means that no member has the name.
	ErrNoMember = replication.ErrNoMember
	// ErrNotCaughtUp means that a member is out of reach, or too far behind.
	ErrNotCaughtUp = replication.ErrNotCaughtUp
	// ErrQuorum refuses a removal that would leave too few live voters.
	ErrQuorum = replication.ErrQuorum
)

// Reasons for which a member does not open, or stops by itself.
var (
	// ErrBadConfig comes with a list of every wrong field.
	ErrBadConfig = errors.New("paddock: invalid Config")
	// ErrWrongDirectory means that Config.Dir is in use or cannot be made, or is of
	// another member, another cluster or a newer format.
	ErrWrongDirectory = replication.ErrWrongDirectory
	// ErrDiskFailed comes with the disk's own error. Once that is mended, the
	// directory opens again with every acknowledged write.
	ErrDiskFailed = replication.ErrDiskFailed
	// ErrDamaged means that the directory has lost something that was written to
	// it. Empty it, and the member joins again; a lone member needs [Restore].
	ErrDamaged = replication.ErrDamaged
	// ErrNameInUse stops a member that has the name of one that is running.
	ErrNameInUse = replication.ErrNameInUse
	// ErrRemoved stops a member that is no longer part of its cluster.
	ErrRemoved = replication.ErrRemoved
	// ErrBadBackup means that [Restore] was given a cut-off or damaged backup.
	ErrBadBackup = replication.ErrBadBackup
)
