package znode

import "github.com/paddock/paddock/tree"

// A Tree is one shard: the nodes at and below its root, down to the stubs of
// other shards. It is not safe for concurrent use; its snapshots are.
type Tree struct {
	state
	txn      transaction
	snapshot *Snapshot // of the present state, or nil

	changes   []Change // since the last Publish
	published []Change // what that returned, kept for its buffer

	// unsaved lists the path of each node that was touched since the last call
	// of Unsaved, at savedRevision. It may list one twice.
	unsaved       []string
	savedRevision tree.Revision
}

// New returns a tree that has only its root, created at revision base+1.
func New(root string, base tree.Revision, now int64) *Tree {
	t := &Tree{state: newState(root)}
	t.revision = base
	t.begin(now)
	r := t.newRecord(root)
	r.mountPoint = root != "/"
	t.write(nil, r)
	t.commit()
	return t
}

// Publish returns the present state, and the changes since the last call. The
// snapshot is the same pointer as before if nothing has changed. The slice is
// valid until the tree next changes.
func (t *Tree) Publish() (*Snapshot, []Change) {
	if len(t.changes) == 0 {
		return t.currentSnapshot(), nil
	}
	t.changes, t.published = recycle(t.published), t.changes
	return t.currentSnapshot(), t.published
}

func (t *Tree) currentSnapshot() *Snapshot {
	if t.snapshot == nil {
		t.snapshot = &Snapshot{t.freeze()}
	}
	return t.snapshot
}

// Raise lifts the revision above floor, unless it is there already.
func (t *Tree) Raise(floor tree.Revision) {
	if t.revision <= floor {
		t.revision, t.snapshot = floor+1, nil
	}
}

// EndSession deletes a session's nodes, in one transaction.
func (t *Tree) EndSession(id tree.SessionID, now int64) {
	var nodes []*Record
	for r := range t.owned(id) {
		if r.owner != id {
			break
		}
		nodes = append(nodes, r)
	}
	t.begin(now)
	t.remove(nodes...)
	t.commit()
}

// Expire deletes a TTL node, if it has no children and was last set at the
// given revision.
func (t *Tree) Expire(path string, modified tree.Revision, now int64) {
	if r := t.lookup(path); r != nil && r.TTL() != 0 && r.modified == modified && r.NumChildren() == 0 {
		t.begin(now)
		t.remove(r)
		t.commit()
	}
}

func (t *Tree) lookup(path string) *Record { return t.find(path, t.revision+1) }

// recycle empties a scratch slice, and lets go of all that it pointed to. One
// that a huge transaction has grown is dropped.
func recycle[T any](s []T) []T {
	const maxKept = 4096
	if cap(s) > maxKept {
		return nil
	}
	clear(s)
	return s[:0]
}
