package znode

import (
	"slices"

	"github.com/paddock/paddock/tree"
)

// transaction is the work between begin and either commit or rollback. Writes
// go straight into the tree, and the undo log can take them back. The slices
// are empty between transactions.
type transaction struct {
	revision    tree.Revision // what the tree's will be, if anything is written
	now         int64
	firstChange int // in Tree.changes
	parentsMade int

	ops     []tree.Op
	undo    []replacement
	emptied []string // containers that have lost their last child
}

// A replacement holds the arguments of a swap.
type replacement struct{ before, after *Record }

func (t *Tree) begin(now int64) {
	t.txn.revision = t.revision + 1
	t.txn.now = now
	t.txn.firstChange = len(t.changes)
	t.txn.parentsMade = 0
}

// write is a swap that rollback can undo.
func (t *Tree) write(before, after *Record) {
	t.swap(before, after)
	t.txn.undo = append(t.txn.undo, replacement{before, after})
}

// announce records a change for watchers.
func (t *Tree) announce(kind ChangeKind, r *Record) {
	t.changes = append(t.changes, Change{kind, r, t.txn.revision})
}

func (t *Tree) commit() {
	if len(t.txn.undo) == 0 {
		return
	}
	t.removeEmptiedContainers()
	for _, w := range t.txn.undo {
		t.markUnsaved(w)
	}
	t.revision, t.snapshot = t.txn.revision, nil
	t.txn.reset()
}

func (t *Tree) rollback() {
	for _, w := range slices.Backward(t.txn.undo) {
		t.swap(w.after, w.before)
	}
	t.changes = slices.Delete(t.changes, t.txn.firstChange, len(t.changes))
	t.txn.reset()
}

func (x *transaction) reset() {
	x.undo, x.emptied = recycle(x.undo), recycle(x.emptied)
}

// removeEmptiedContainers cascades, since each removal may add to the list.
func (t *Tree) removeEmptiedContainers() {
	for i := 0; i < len(t.txn.emptied); i++ {
		// A later operation may have refilled, deleted or replaced the container.
		if r := t.lookup(t.txn.emptied[i]); r != nil && r.isSpentContainer() {
			t.remove(r)
		}
	}
}

func (r *Record) isSpentContainer() bool {
	return r.container && r.NumChildren() == 0 && r.extra.childVersion > 0
}
