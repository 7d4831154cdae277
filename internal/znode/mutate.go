package znode

import (
	"slices"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
)

// This file has the writes from which transactions are built. Each keeps the
// parents' stats true and announces its changes.

// newRecord returns an empty node of the present transaction, not yet in the tree.
func (t *Tree) newRecord(path string) *Record {
	r := recordAt(path)
	r.created, r.modified = t.txn.revision, t.txn.revision
	r.createTime, r.modifyTime = t.txn.now, t.txn.now
	return &r
}

// insert adds child, whose path is free, below parent.
func (t *Tree) insert(parent, child *Record) error {
	if parent.owner != 0 {
		return tree.ErrEphemeralParent
	}
	if err := t.admit(nil, child); err != nil {
		return err
	}
	t.write(nil, child)
	t.announce(Created, child)
	t.countChildren(parent, +1)
	return nil
}

// ensure returns the node at path, which is within the tree. It creates that
// and its ancestors as needed; they all share the memory of path.
func (t *Tree) ensure(path string, container bool) (*Record, error) {
	if r := t.lookup(path); r != nil {
		return r, nil
	}
	if t.txn.parentsMade++; t.txn.parentsMade > tree.MaxTxnParents {
		return nil, errTooManyParents
	}
	parent, err := t.ensure(parentOf(path), container)
	if err != nil {
		return nil, err
	}
	r := t.newRecord(path)
	r.container = container
	return r, t.insert(parent, r)
}

func (t *Tree) setData(r *Record, data []byte) (*Record, error) {
	next := *r
	next.data = string(data)
	next.version++
	next.modified, next.modifyTime = t.txn.revision, t.txn.now
	if err := t.admit(r, &next); err != nil {
		return nil, err
	}
	t.write(r, &next)
	t.announce(Changed, &next)
	return &next, nil
}

func (t *Tree) setLimit(r *Record, limit tree.Quota) {
	if e := *r.extra; e.limit != limit {
		e.limit = limit
		t.write(r, r.withExtra(e))
	}
}

// remove deletes childless nodes. A run of siblings rewrites their parent once.
func (t *Tree) remove(nodes ...*Record) {
	t.changes = slices.Grow(t.changes, len(nodes))
	t.txn.undo = slices.Grow(t.txn.undo, len(nodes))
	run := 0
	for i, r := range nodes {
		t.write(r, nil)
		t.announce(Deleted, r)
		run++
		if i+1 == len(nodes) || nodes[i+1].dir() != r.dir() {
			t.countChildren(t.lookup(parentOf(r.Path)), -run)
			run = 0
		}
	}
}

// removeDescendants deletes all below r, children before their parents, and
// returns what r has become.
func (t *Tree) removeDescendants(r *Record) (*Record, error) {
	if r.IsStub() {
		return nil, op.ErrCrossShard
	}
	if r.NumChildren() == 0 {
		return r, nil
	}
	children := slices.AppendSeq(make([]*Record, 0, r.NumChildren()), t.children(r, ""))
	for i, child := range children {
		var err error
		if children[i], err = t.removeDescendants(child); err != nil {
			return nil, err
		}
	}
	t.remove(children...)
	return t.lookup(r.Path), nil
}

// countChildren notes that parent has gained or lost some children.
func (t *Tree) countChildren(parent *Record, gained int) {
	e := *parent.extra
	e.numChildren += gained
	e.childVersion += int64(max(gained, -gained))
	e.childrenModified = t.txn.revision
	next := parent.withExtra(e)
	t.write(parent, next)
	if next.isSpentContainer() {
		t.txn.emptied = append(t.txn.emptied, next.Path)
	}
}
