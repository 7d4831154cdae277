package tree

import (
	"fmt"
	"math/bits"

	"github.com/paddock/paddock/internal/op"
)

// Passing one of these limits fails with [ErrTooLarge].
const (
	MaxDataSize   = 1 << 20 // bytes of data in a node
	MaxPathLen    = 4096    // bytes in a path, with 21 set aside for a sequence number
	MaxDepth      = 256     // names in a path
	MaxTxnOps     = 10_000  // operations in a transaction
	MaxTxnSize    = 8 << 20 // bytes of paths and data in a transaction
	MaxTxnParents = 50_000  // missing ancestors that a transaction creates
)

var errDeleteRoot = fmt.Errorf("%w: the root cannot be deleted", ErrBadPath)

// Validate returns an [*OpError] if no tree could accept the transaction. The
// engine calls it before it proposes one. As in ZooKeeper, all paths are judged
// before anything else about the operations.
func Validate(ops ...Op) error {
	fail := func(i int, err error) error { return &OpError{Index: i, Path: ops[i].Path, Err: err} }
	if len(ops) > MaxTxnOps {
		return fail(MaxTxnOps, fmt.Errorf("%w: %d operations, and a transaction may have %d", ErrTooLarge, len(ops), MaxTxnOps))
	}
	for i := range ops {
		if err := checkTarget(&ops[i]); err != nil {
			return fail(i, err)
		}
	}
	size := 0
	for i := range ops {
		if err := checkArguments(&ops[i]); err != nil {
			return fail(i, err)
		}
		if size += len(ops[i].Path) + len(ops[i].Data); size > MaxTxnSize {
			return fail(i, fmt.Errorf("%w: a transaction may have %d bytes", ErrTooLarge, MaxTxnSize))
		}
	}
	return nil
}

func checkTarget(o *Op) error {
	switch {
	case o.Kind < op.Create || o.Kind > op.SetQuota, o.Kind != op.Create && o.Flags != 0:
		return badOp("it was not made by package tree")
	case o.Path == "/" && (o.Kind == op.Delete || o.Kind == op.DeleteAll):
		return errDeleteRoot
	}
	return checkPath(o.Path, o.Flags.Has(op.Sequential))
}

func checkArguments(o *Op) error {
	lifetimes := o.Flags & (op.Ephemeral | op.Container | op.TTL)
	switch {
	case len(o.Data) > MaxDataSize:
		return fmt.Errorf("%w: %d bytes of data, and a node may have %d", ErrTooLarge, len(o.Data), MaxDataSize)
	case bits.OnesCount8(uint8(lifetimes)) > 1:
		return badOp("a node can be only one of Ephemeral, Container and TTL")
	case lifetimes == op.Ephemeral && o.Owner == 0:
		return badOp("Ephemeral needs a session, and 0 is none")
	case lifetimes == op.TTL && o.TTL <= 0:
		return badOp("a TTL must be positive")
	case o.MaxNodes < 0 || o.MaxBytes < 0:
		return badOp("a quota cannot be negative")
	}
	return nil
}

func badOp(reason string) error { return fmt.Errorf("%w: %s", ErrBadOp, reason) }
