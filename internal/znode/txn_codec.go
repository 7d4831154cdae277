package znode

import (
	"encoding/binary"
	"unsafe"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/tree"
)

// EncodeTxn validates a transaction and appends it to dst for [Tree.Apply]:
// the number of operations, and for each its kind, its path and the arguments
// that its kind takes. On failure it returns dst and a *tree.OpError.
func EncodeTxn(dst []byte, ops []tree.Op) ([]byte, error) {
	if err := tree.Validate(ops...); err != nil {
		return dst, err
	}
	dst = wire.AppendUints(dst, uint64(len(ops)))
	for i := range ops {
		dst = appendOp(dst, &ops[i])
	}
	return dst, nil
}

// decodeTxn appends the operations to ops. They alias txn, paths included.
func decodeTxn(ops []tree.Op, txn []byte) ([]tree.Op, error) {
	in := wire.NewReader(txn)
	n := in.Count()
	if n > tree.MaxTxnOps {
		return ops, wire.ErrMalformed
	}
	for range n {
		ops = append(ops, readOp(&in))
	}
	if err := in.End(); err != nil {
		return ops, err
	}
	return ops, tree.Validate(ops...)
}

func takesData(k op.Kind) bool    { return k == op.Create || k == op.Set || k == op.Put }
func takesVersion(k op.Kind) bool { return k == op.Set || k == op.Delete || k == op.Check }

func appendOp(dst []byte, o *tree.Op) []byte {
	dst = wire.AppendBytes(append(dst, byte(o.Kind)), o.Path)
	if takesData(o.Kind) {
		dst = wire.AppendBytes(dst, o.Data)
	}
	if takesVersion(o.Kind) {
		dst = binary.AppendVarint(dst, o.Version)
	}
	switch o.Kind {
	case op.Create:
		dst = append(dst, byte(o.Flags))
		if o.Flags.Has(op.Ephemeral) {
			dst = wire.AppendUints(dst, o.Owner)
		}
		if o.Flags.Has(op.TTL) {
			dst = wire.AppendUints(dst, uint64(o.TTL))
		}
	case op.CheckCreated:
		dst = wire.AppendUints(dst, o.Created)
	case op.SetQuota:
		dst = wire.AppendUints(dst, uint64(o.MaxNodes), uint64(o.MaxBytes))
	}
	return dst
}

func readOp(in *wire.Reader) tree.Op {
	o := tree.Op{Kind: op.Kind(in.Byte())}
	// Most operations only look their path up. Those that keep it, clone it.
	path := in.Bytes()
	o.Path = unsafe.String(unsafe.SliceData(path), len(path))
	if takesData(o.Kind) {
		o.Data = in.Bytes()
	}
	if takesVersion(o.Kind) {
		o.Version = in.Int()
	}
	switch o.Kind {
	case op.Create:
		o.Flags = op.Flags(in.Byte())
		if o.Flags.Has(op.Ephemeral) {
			o.Owner = in.Uint()
		}
		if o.Flags.Has(op.TTL) {
			o.TTL = int64(in.Uint())
		}
	case op.CheckCreated:
		o.Created = in.Uint()
	case op.SetQuota:
		o.MaxNodes, o.MaxBytes = int64(in.Uint()), int64(in.Uint())
	}
	return o
}
