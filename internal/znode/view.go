package znode

import (
	"iter"

	"github.com/google/btree"

	"github.com/paddock/paddock/tree"
)

var _ tree.View = (*Forest)(nil)

// Get implements tree.View.
func (f *Forest) Get(path string) (tree.Node, error) {
	r := f.shownAt(path).Record(path)
	if r == nil {
		return tree.Node{}, explainMissing(path)
	}
	return r.Node(), nil
}

// Exists implements tree.View.
func (f *Forest) Exists(path string) (bool, error) {
	if f.shownAt(path).Record(path) == nil {
		return false, tree.ValidatePath(path)
	}
	return true, nil
}

// Children implements tree.View.
func (f *Forest) Children(path string) ([]string, error) {
	s := f.shownAt(path)
	parent := s.Record(path)
	if parent == nil {
		return nil, explainMissing(path)
	}
	names := make([]string, 0, parent.NumChildren())
	for r := range s.children(parent, "") {
		names = append(names, r.name())
	}
	return names, nil
}

// explainMissing says why path has no node. A path that has one is valid, so
// reads validate only when they miss.
func explainMissing(path string) error {
	if err := tree.ValidatePath(path); err != nil {
		return err
	}
	return &tree.OpError{Path: path, Err: tree.ErrNoNode}
}

// ChildrenAfter implements tree.View.
func (f *Forest) ChildrenAfter(path, afterName string) iter.Seq[tree.Node] {
	return func(yield func(tree.Node) bool) {
		s := f.shownAt(path)
		parent := s.Record(path)
		if parent == nil {
			return
		}
		for r := range s.children(parent, afterName) {
			if _, r := f.crossMount(s, r); !yield(r.Node()) {
				return
			}
		}
	}
}

// Walk implements tree.View.
func (f *Forest) Walk(path string) iter.Seq[tree.Node] {
	return func(yield func(tree.Node) bool) {
		f.Records(path, -1)(func(r *Record) bool { return yield(r.Node()) })
	}
}

// Records is Walk without the copying. It goes depth levels below path, or all
// the way if depth is negative.
func (f *Forest) Records(path string, depth int) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		s := f.shownAt(path)
		if r := s.Record(path); r != nil {
			f.walk(s, r, depth, yield)
		}
	}
}

func (f *Forest) walk(s *Snapshot, r *Record, depth int, yield func(*Record) bool) (more bool) {
	if more = yield(r); !more || depth == 0 || r.NumChildren() == 0 {
		return more
	}
	for child := range s.children(r, "") {
		if s, child := f.crossMount(s, child); !f.walk(s, child, depth-1, yield) {
			return false
		}
	}
	return true
}

// crossMount returns what the forest shows for a record of s, and where that is.
func (f *Forest) crossMount(s *Snapshot, r *Record) (*Snapshot, *Record) {
	if !r.IsStub() {
		return s, r
	}
	s = f.shownAt(r.Path)
	return s, s.Record(r.Path)
}

// Ascend implements tree.View.
func (f *Forest) Ascend(path string, from uint64) iter.Seq2[uint64, tree.Node] {
	return numbered(path, from, f.shownAt(path).sequential.AscendGreaterOrEqual)
}

// Descend implements tree.View.
func (f *Forest) Descend(path string, from uint64) iter.Seq2[uint64, tree.Node] {
	return numbered(path, from, f.shownAt(path).sequential.DescendLessOrEqual)
}

// numbered yields the children of path that a scan of the sequential index
// meets when it starts at the given number.
func numbered(path string, from uint64, scan func(*Record, btree.ItemIteratorG[*Record])) iter.Seq2[uint64, tree.Node] {
	return func(yield func(uint64, tree.Node) bool) {
		if tree.ValidatePath(path) != nil {
			return
		}
		suffix := withSuffix("", from)
		start := recordAt(childOf(path, suffix))
		start.claimSuffix(suffix)
		scan(&start, func(r *Record) bool {
			if r.dir() != start.dir() {
				return false
			}
			n := r.Node()
			return yield(n.Number, n)
		})
	}
}

// Revision implements tree.View. For a shard that has no snapshot yet it is the
// revision that made the stub, which all of the shard's own will exceed.
func (f *Forest) Revision(path string) tree.Revision {
	m, _ := f.routes.locate(path)
	s := f.shownAt(path)
	if s.root != m.Path {
		return s.Record(m.Path).created
	}
	return s.revision
}

// Usage implements tree.View.
func (f *Forest) Usage(path string) (used, limit tree.Quota, ok bool) {
	q, ok := f.shownAt(path).quotas.Get(quota{path: path})
	return q.used, q.limit, ok
}
