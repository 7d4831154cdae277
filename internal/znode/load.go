package znode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/tree"
)

// Load rebuilds the tree at root from all that [Tree.Unsaved] has stored, given
// in key order. It keeps none of the slices. Records that do not make up a
// whole tree are refused.
func Load(root string, records iter.Seq2[[]byte, []byte]) (*Tree, error) {
	l := loader{Tree: &Tree{state: newState(root)}}
	for key, value := range records {
		if err := l.add(key, value); err != nil {
			return nil, fmt.Errorf("loading the tree at %q: record %.256q: %w", root, key, err)
		}
	}
	if err := l.finish(); err != nil {
		return nil, fmt.Errorf("loading the tree at %q: %w", root, err)
	}
	return l.Tree, nil
}

// A loader checks records as they come. Key order brings parents before their
// children, and siblings together.
type loader struct {
	*Tree
	hasMeta  bool
	last     *Record // the node added last
	parent   *Record // its parent
	siblings int     // how many children of parent have come
	awaited  int     // children that the nodes so far claim, and that have not come
}

func (l *loader) add(key, value []byte) error {
	if !l.hasMeta {
		if string(key) != metaKey {
			return errors.New("the tree's own record is missing")
		}
		l.hasMeta = true
		return l.readMeta(value)
	}
	r, err := readNode(key, value)
	if err != nil {
		return err
	}
	if r.lastTouched() > l.revision {
		return errors.New("it is newer than the tree")
	}
	if err := l.place(r); err != nil {
		return err
	}
	l.swap(nil, r)
	l.addShortcut(r)
	l.last = r
	if l.awaited += r.NumChildren(); l.awaited < 0 {
		return errors.New("it counts too many children")
	}
	return nil
}

func (l *loader) readMeta(value []byte) error {
	in := wire.NewReader(value)
	if format := in.Uint(); in.Err() == nil && format != storeFormat {
		return fmt.Errorf("it has format %d, and this version reads format %d", format, storeFormat)
	}
	l.revision, l.sealed = tree.Revision(in.Uint()), in.Uint() != 0
	l.savedRevision = l.revision
	if root := in.Bytes(); in.Err() == nil && string(root) != l.root {
		return fmt.Errorf("it belongs to the tree at %.256q", root)
	}
	return in.End()
}

func readNode(key, value []byte) (*Record, error) {
	if len(key) < nodeKeyHeader || key[0] != nodeKeyTag {
		return nil, errors.New("it is not a node")
	}
	r := recordAt(string(key[nodeKeyHeader:]))
	if err := tree.ValidatePath(r.Path); err != nil {
		return nil, err
	}
	in := wire.NewReader(value)
	suffix := readStat(&in, &r)
	r.data = string(in.Rest())
	switch {
	case in.Err() != nil:
		return nil, in.Err()
	case r.depth != binary.BigEndian.Uint16(key[1:]), !r.claimSuffix(suffix), !r.isPossible():
		return nil, errors.New("its stat contradicts itself or its path")
	}
	return &r, nil
}

// isPossible reports whether transactions could have produced the record.
func (r *Record) isPossible() bool {
	e := r.extra
	switch {
	case r.version < 0, r.modified < r.created, e.numChildren < 0, int64(e.numChildren) > e.childVersion:
		return false
	case r.owner != 0 || r.IsStub():
		return e.childVersion == 0
	}
	return true
}

// place checks that r may come next, and counts it as a child of its parent.
func (l *loader) place(r *Record) error {
	switch {
	case l.last == nil:
		if r.Path != l.root || r.owner != 0 || r.container || r.TTL() != 0 || r.IsStub() || r.isSequential() {
			return errors.New("the root should come first, as a plain node")
		}
		return nil
	case !byPath(l.last, r):
		return errors.New("it is out of order")
	case l.parent == nil || r.dir() != l.last.dir():
		if l.parent, l.siblings = l.lookup(parentOf(r.Path)), 0; l.parent == nil {
			return errors.New("its parent is missing")
		}
	}
	if l.siblings++; l.siblings > l.parent.NumChildren() {
		return fmt.Errorf("its parent counts only %d children", l.parent.NumChildren())
	}
	if r.isSequential() && (parseSuffix(r.suffix()) >= l.parent.nextNumber() || l.sequential.Has(r)) {
		return errors.New("its parent cannot have issued its sequence number")
	}
	l.awaited--
	return nil
}

func (l *loader) finish() error {
	switch {
	case l.last == nil:
		return errors.New("its root is missing")
	case l.awaited != 0:
		return fmt.Errorf("%d nodes that their parents count are missing", l.awaited)
	}
	return nil
}
