package watch

import (
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
)

// A nodeSet is the contents of a cache. It is ordered by parent and then by
// name, which keeps siblings together and puts parents before their children.
type nodeSet struct{ entries *btree.BTreeG[entry] }

type entry struct {
	parent, path string
	node         *tree.Node
}

func keyOf(path string) entry { return entry{parent: znode.Above(path), path: path} }

func newNodeSet() nodeSet {
	const degree = 16
	return nodeSet{btree.NewG(degree, func(a, b entry) bool {
		return a.parent < b.parent || a.parent == b.parent && a.path < b.path
	})}
}

// clone takes constant time: the copies share what neither changes.
func (s nodeSet) clone() nodeSet { return nodeSet{s.entries.Clone()} }

func (s nodeSet) len() int { return s.entries.Len() }

func (s nodeSet) get(path string) (tree.Node, bool) {
	if e, ok := s.entries.Get(keyOf(path)); ok {
		return *e.node, true
	}
	return tree.Node{}, false
}

func (s nodeSet) all(yield func(tree.Node) bool) {
	s.entries.Ascend(func(e entry) bool { return yield(*e.node) })
}

func (s nodeSet) children(path string) iter.Seq[tree.Node] {
	return func(yield func(tree.Node) bool) {
		s.entries.AscendGreaterOrEqual(entry{parent: path}, func(e entry) bool {
			return e.parent == path && yield(*e.node)
		})
	}
}

func (s nodeSet) apply(event Event) {
	e := keyOf(event.Node.Path)
	if event.Type == Deleted {
		s.entries.Delete(e)
		return
	}
	e.node = new(event.Node)
	s.entries.ReplaceOrInsert(e)
}

// diff returns a transaction that turns s into fresh: deletions, children first,
// and then the rest, parents first. When a node was deleted is not known, so
// deletions carry now, the revision of fresh.
func (s nodeSet) diff(fresh nodeSet, now tree.Revision) []Event {
	var txn []Event
	for old := range s.all {
		if node, ok := fresh.get(old.Path); !ok || node.Created != old.Created {
			txn = append(txn, Event{Type: Deleted, Node: old, Revision: now, More: true})
		}
	}
	slices.Reverse(txn)
	for node := range fresh.all {
		switch old, ok := s.get(node.Path); {
		case !ok || node.Created != old.Created:
			txn = append(txn, Event{Type: Created, Node: node, Revision: node.Modified, More: true})
		case node.Modified != old.Modified:
			txn = append(txn, Event{Type: Changed, Node: node, Revision: node.Modified, More: true})
		}
	}
	if len(txn) > 0 {
		txn[len(txn)-1].More = false
	}
	return txn
}
