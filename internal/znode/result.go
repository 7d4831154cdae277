package znode

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/tree"
)

// A result starts with an outcome. After succeeded comes a stat for each
// operation but CheckAbsent; after a failure, the index of the one that failed.
// Paths and data are left out, since the caller has them.
const succeeded = 0

var (
	errMalformedTxn    = fmt.Errorf("%w: %w", tree.ErrBadOp, wire.ErrMalformed)
	errMalformedResult = fmt.Errorf("result of a transaction: %w", wire.ErrMalformed)
	errTooManyParents  = fmt.Errorf("%w: a transaction may create %d missing ancestors", tree.ErrTooLarge, tree.MaxTxnParents)
)

// outcomes lists all that Apply can report. Results are stored, so only append.
var outcomes = []error{
	succeeded: nil,
	tree.ErrNoNode,
	tree.ErrNodeExists,
	tree.ErrBadVersion,
	tree.ErrNotEmpty,
	tree.ErrEphemeralParent,
	tree.ErrFenced,
	tree.ErrQuota,
	op.ErrExpired,
	op.ErrCrossShard,
	op.ErrMoved,
	errTooManyParents,
	errMalformedTxn,
}

func appendFailure(dst []byte, index int, cause error) []byte {
	return wire.AppendUints(append(dst, byte(slices.Index(outcomes, cause))), uint64(index))
}

// Failed reports whether a result is that of a transaction that failed.
func Failed(result []byte) bool { return result[0] != succeeded }

// DecodeResult turns what [Tree.Apply] made of ops into one node for each, as
// tree.Op describes, or into the *tree.OpError that stopped the transaction.
func DecodeResult(result []byte, ops []tree.Op) ([]tree.Node, error) {
	in := wire.NewReader(result)
	if outcome := in.Byte(); outcome != succeeded {
		return nil, readFailure(&in, outcome, ops)
	}
	nodes := make([]tree.Node, len(ops))
	for i := range ops {
		o := &ops[i]
		if o.Kind == op.CheckAbsent {
			nodes[i].Path = o.Path
			continue
		}
		r := recordAt(o.Path)
		suffix := readStat(&in, &r)
		if o.Flags.Has(op.Sequential) {
			r.Path += suffix
		}
		if !r.claimSuffix(suffix) {
			return nil, errMalformedResult
		}
		nodes[i] = r.Node()
		if len(o.Data) > 0 {
			nodes[i].Data = bytes.Clone(o.Data)
		}
	}
	if in.End() != nil {
		return nil, errMalformedResult
	}
	return nodes, nil
}

func readFailure(in *wire.Reader, outcome byte, ops []tree.Op) error {
	index := in.Uint()
	// An empty transaction can fail too, as a whole, at index 0.
	if in.End() != nil || int(outcome) >= len(outcomes) || index >= uint64(max(len(ops), 1)) {
		return errMalformedResult
	}
	failure := &tree.OpError{Index: int(index), Err: outcomes[outcome]}
	if len(ops) > 0 {
		failure.Path = ops[index].Path
	}
	return failure
}
