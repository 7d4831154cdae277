package tree

import "github.com/paddock/paddock/internal/op"

// AnyVersion matches every version of a node.
const AnyVersion = -1

// An Op is one step of a transaction. Treat it as opaque, and make it with the
// functions of this package. It may be used any number of times.
//
// An Op refers to the data that it was given, so leave that unchanged until
// the call that applies the Op returns.
//
// Each step yields a [Node]. Create, Set and Put yield the node as they left
// it. The others yield its path and Stat without data; CheckAbsent only a path.
type Op op.Op

// Create makes a node. It fails with [ErrNoNode] if the parent is missing,
// [ErrNodeExists] if the path is taken, and [ErrEphemeralParent] if the parent
// is ephemeral.
func Create(path string, data []byte, opts ...CreateOption) Op {
	o := Op{Kind: op.Create, Path: path, Data: data}
	for _, opt := range opts {
		opt.applyTo(&o)
	}
	return o
}

// Set replaces a node's data and raises its version, even if the data is the
// same. It fails with [ErrNoNode] or [ErrBadVersion].
func Set(path string, data []byte, version int64) Op {
	return Op{Kind: op.Set, Path: path, Data: data, Version: version}
}

// Put sets a node's data whatever its version, or creates the node and its
// missing ancestors.
func Put(path string, data []byte) Op {
	return Op{Kind: op.Put, Path: path, Data: data}
}

// Delete removes a node. It fails with [ErrNoNode], [ErrBadVersion] or
// [ErrNotEmpty], in that order. Deleting "/" is [ErrBadPath].
func Delete(path string, version int64) Op {
	return Op{Kind: op.Delete, Path: path, Version: version}
}

// DeleteAll removes a node and all below it, children before their parents.
// It fails with [ErrNoNode]. Deleting "/" is [ErrBadPath].
func DeleteAll(path string) Op {
	return Op{Kind: op.DeleteAll, Path: path}
}

// Check fails with [ErrNoNode] or [ErrBadVersion] unless the node exists at
// the given version.
func Check(path string, version int64) Op {
	return Op{Kind: op.Check, Path: path, Version: version}
}

// CheckCreated fails with [ErrFenced] unless the very node that was created at
// the given revision still exists. A later node of the same name does not pass.
func CheckCreated(path string, created Revision) Op {
	return Op{Kind: op.CheckCreated, Path: path, Created: uint64(created)}
}

// CheckAbsent fails with [ErrNodeExists] if the node exists.
func CheckAbsent(path string) Op {
	return Op{Kind: op.CheckAbsent, Path: path}
}

// SetQuota limits a node and its descendants in the same shard. From then on
// an operation that would grow them past the limit fails with [ErrQuota]; one
// that does not grow them always passes. Quotas nest, and all of them apply.
//
// The zero Quota removes the limit, as does deleting the node. SetQuota leaves
// the node's Stat alone and wakes no watcher. It fails with [ErrNoNode].
func SetQuota(path string, limit Quota) Op {
	return Op{Kind: op.SetQuota, Path: path, MaxNodes: limit.Nodes, MaxBytes: limit.Bytes}
}
