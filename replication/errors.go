package replication

import (
	"errors"

	"github.com/paddock/paddock/internal/outcome"
	"github.com/paddock/paddock/replication/internal/disk"
	"github.com/paddock/paddock/replication/internal/store"
)

// Package engine exports and documents all of these but ErrNoShard.
var (
	ErrClosed         = errors.New("paddock: closed")
	ErrUnknownOutcome = outcome.ErrUnknown
	ErrDiskFailed     = disk.ErrFailed
	ErrDamaged        = store.ErrDamaged
	ErrWrongDirectory = errors.New("paddock: cannot use this data directory")
	ErrBadBackup      = errors.New("paddock: not a whole backup")
	ErrNameInUse      = errors.New("paddock: a live member already has this name")
	ErrRemoved        = errors.New("paddock: this member was removed from its cluster")
	ErrNoMember       = errors.New("paddock: no such member")
	ErrNotCaughtUp    = errors.New("paddock: the member is not running, or has not caught up")
	ErrQuorum         = errors.New("paddock: the change would leave no quorum")

	// ErrNoShard reports a shard that has been dropped.
	ErrNoShard = errors.New("paddock: no such shard")

	errNewerFormat = errors.New("it was written by a newer version of Paddock; upgrade this member")
)
