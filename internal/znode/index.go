package znode

import (
	"strings"

	"github.com/google/btree"
)

// degree weighs the height of a btree against what a write copies after each
// snapshot. In the benchmarks 8 is slower, and 32 only makes more garbage.
const degree = 16

// An index is a copy-on-write btree that knows whether it has changed, so that
// a snapshot clones only those that have.
type index[T any] struct {
	*btree.BTreeG[T]
	frozen *btree.BTreeG[T] // a clone with the same contents, or nil
}

func newIndex[T any](less btree.LessFunc[T]) index[T] {
	return index[T]{BTreeG: btree.NewG(degree, less)}
}

func (x *index[T]) put(item T) {
	x.frozen = nil
	x.ReplaceOrInsert(item)
}

func (x *index[T]) remove(item T) {
	x.frozen = nil
	x.Delete(item)
}

// freeze returns an index with the present contents, for reading only.
func (x *index[T]) freeze() index[T] {
	if x.frozen == nil {
		x.frozen = x.Clone()
	}
	return index[T]{BTreeG: x.frozen}
}

// byPath orders by depth first, which keeps a node's children together and in
// order of name.
func byPath(a, b *Record) bool {
	if a.depth != b.depth {
		return a.depth < b.depth
	}
	return a.Path < b.Path
}

// byNumber orders sequential nodes by directory and then by number.
func byNumber(a, b *Record) bool {
	if order := strings.Compare(a.dir(), b.dir()); order != 0 {
		return order < 0
	}
	return a.suffix() < b.suffix()
}

// byOwner keeps a session's nodes together, and within them siblings.
func byOwner(a, b *Record) bool {
	if a.owner != b.owner {
		return a.owner < b.owner
	}
	return byPath(a, b)
}
