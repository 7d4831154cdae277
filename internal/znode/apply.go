package znode

import (
	"strings"
	"time"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
)

// Apply runs a transaction that [EncodeTxn] made, wholly or not at all, and
// appends to result what [DecodeResult] reads. It asks alive about the owner of
// each new ephemeral node. It keeps no reference to txn, and a malformed one
// only fails. A transaction that changes nothing takes no revision.
func (t *Tree) Apply(txn []byte, now int64, alive func(tree.SessionID) bool, result []byte) []byte {
	ops, err := decodeTxn(t.txn.ops, txn)
	if err != nil {
		result = appendFailure(result, 0, errMalformedTxn)
	} else {
		result = t.applyOps(ops, now, alive, result)
	}
	t.txn.ops = recycle(ops)
	return result
}

func (t *Tree) applyOps(ops []tree.Op, now int64, alive func(tree.SessionID) bool, result []byte) []byte {
	// No other verdict counts unless the whole transaction is this shard's.
	if t.sealed {
		return appendFailure(result, 0, op.ErrMoved)
	}
	for i := range ops {
		if !t.holds(anchorOf(&ops[i])) {
			return appendFailure(result, i, op.ErrMoved)
		}
	}
	t.begin(now)
	success := append(result, succeeded)
	for i := range ops {
		r, err := t.applyOp(&ops[i], alive)
		if err != nil {
			t.rollback()
			return appendFailure(result, i, err)
		}
		if r != nil {
			success = appendStat(success, r)
		}
	}
	t.commit()
	return success
}

// applyOp returns the record to report, which is nil only for CheckAbsent.
func (t *Tree) applyOp(o *tree.Op, alive func(tree.SessionID) bool) (*Record, error) {
	if o.Kind == op.Create {
		if o.Flags.Has(op.Ephemeral) && !alive(tree.SessionID(o.Owner)) {
			return nil, op.ErrExpired
		}
		return t.create(o)
	}
	if r := t.lookup(o.Path); r != nil {
		return t.applyToNode(o, r)
	}
	switch o.Kind {
	case op.Put:
		return t.create(&tree.Op{Path: o.Path, Data: o.Data, Flags: op.Parents})
	case op.CheckAbsent:
		return nil, nil
	case op.CheckCreated:
		return nil, tree.ErrFenced
	}
	return nil, tree.ErrNoNode
}

// applyToNode applies an operation whose node, r, exists.
func (t *Tree) applyToNode(o *tree.Op, r *Record) (*Record, error) {
	if (o.Kind == op.Delete || o.Kind == op.DeleteAll) && r.Path == t.root {
		return nil, op.ErrCrossShard // its stub is in another shard
	}
	if takesVersion(o.Kind) && o.Version != tree.AnyVersion && o.Version != r.version {
		return nil, tree.ErrBadVersion
	}
	switch o.Kind {
	case op.Set, op.Put:
		return t.setData(r, o.Data)
	case op.Delete:
		if r.NumChildren() > 0 {
			return nil, tree.ErrNotEmpty
		}
		t.remove(r)
	case op.DeleteAll:
		emptied, err := t.removeDescendants(r)
		if err != nil {
			return nil, err
		}
		t.remove(emptied)
	case op.CheckCreated:
		if r.created != tree.Revision(o.Created) {
			return nil, tree.ErrFenced
		}
	case op.CheckAbsent:
		return nil, tree.ErrNodeExists
	case op.SetQuota:
		t.setLimit(r, tree.Quota{Nodes: o.MaxNodes, Bytes: o.MaxBytes})
	}
	return r, nil
}

func (t *Tree) create(o *tree.Op) (*Record, error) {
	sequential := o.Flags.Has(op.Sequential)
	if o.Path == t.root && !sequential {
		return nil, tree.ErrNodeExists
	}
	parent, err := t.parentFor(o)
	if err != nil {
		return nil, err
	}
	var path string
	if sequential {
		path = withSuffix(o.Path, parent.nextNumber())
	} else {
		path = strings.Clone(o.Path)
	}
	if parent.NumChildren() > 0 && t.lookup(path) != nil {
		return nil, tree.ErrNodeExists
	}
	r := t.newRecord(path)
	r.data = string(o.Data)
	r.suffixLen = uint8(len(path) - len(o.Path))
	r.owner = tree.SessionID(o.Owner)
	r.container = o.Flags.Has(op.Container)
	if o.Flags.Has(op.TTL) {
		r.extra = &extra{ttl: time.Duration(o.TTL)}
	}
	return r, t.insert(parent, r)
}

// parentFor returns the parent of the node that o creates, made now if o allows.
func (t *Tree) parentFor(o *tree.Op) (*Record, error) {
	path := parentOf(o.Path)
	if parent := t.lookup(path); parent != nil {
		return parent, nil
	}
	if !o.Flags.Has(op.Parents | op.ContainerParents) {
		return nil, tree.ErrNoNode
	}
	return t.ensure(strings.Clone(path), o.Flags.Has(op.ContainerParents))
}
