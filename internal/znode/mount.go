package znode

import (
	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
)

// A mount point is two nodes: a stub in the parent's tree, which keeps its
// place among its siblings, and the root of the child's tree.

// Mount makes a stub for shard, which is not 0, along with any missing parents,
// and returns the revision that created it. It is idempotent.
//
// It fails with a *tree.OpError: ErrNodeExists if any other node is at path,
// op.ErrMoved if this tree does not hold the path, or as a Create would.
func (t *Tree) Mount(path string, shard uint64, now int64) (tree.Revision, error) {
	if err := tree.ValidatePath(path); err != nil {
		return 0, err
	}
	if stub := t.stubAt(path, shard); stub != nil {
		return stub.created, nil
	}
	t.begin(now)
	if err := t.insertStub(path, shard); err != nil {
		t.rollback()
		return 0, &tree.OpError{Path: path, Err: err}
	}
	t.commit()
	return t.revision, nil
}

func (t *Tree) insertStub(path string, shard uint64) error {
	switch {
	case t.sealed:
		return op.ErrMoved
	case t.lookup(path) != nil:
		return tree.ErrNodeExists
	case !t.holds(path):
		return op.ErrMoved
	}
	parent, err := t.ensure(parentOf(path), false)
	if err != nil {
		return err
	}
	stub := t.newRecord(path)
	stub.mountPoint, stub.extra = true, &extra{shard: shard}
	return t.insert(parent, stub)
}

// Unmount deletes the stub at path, if it is that of shard. It first raises the
// revision above floor, the shard's last, so that tokens under path never fall.
func (t *Tree) Unmount(path string, shard uint64, floor tree.Revision, now int64) {
	t.Raise(floor)
	if stub := t.stubAt(path, shard); stub != nil {
		t.begin(now)
		t.remove(stub)
		t.commit()
	}
}

// Seal readies an empty tree for unmounting: from now on every transaction
// fails with op.ErrMoved. It is idempotent, and fails with a *tree.OpError
// that wraps ErrNotEmpty if the root has children.
func (t *Tree) Seal() error {
	if t.nodes.Len() > 1 {
		return &tree.OpError{Path: t.root, Err: tree.ErrNotEmpty}
	}
	if !t.sealed {
		t.sealed, t.snapshot = true, nil
	}
	return nil
}

func (t *Tree) stubAt(path string, shard uint64) *Record {
	if r := t.lookup(path); r != nil && r.IsStub() && r.extra.shard == shard {
		return r
	}
	return nil
}

// holds reports whether path is this tree's, and not that of a shard above or below.
func (t *Tree) holds(path string) bool {
	_, mounted := t.mounts.locate(path)
	return !mounted && Within(path, t.root)
}
