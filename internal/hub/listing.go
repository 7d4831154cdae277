package hub

import (
	"strings"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
)

// A listing walks a scope of a frozen forest, depth first, a node at a time. It
// searches for each node anew, because iter.Pull would cost a goroutine.
type listing struct {
	forest   *znode.Forest // nil once it is over
	scope    Scope
	last     string // the path listed last
	descends bool   // its children come next
}

func (l *listing) active() bool { return l.forest != nil }

// next returns the next node or, after the last one, Synced.
func (l *listing) next() Delivery {
	node, ok := l.successor()
	if !ok {
		revision := l.forest.Revision(l.scope.Path)
		*l = listing{}
		return Delivery{Revision: revision, Synced: true}
	}
	inReach := l.scope.Reach == Subtree || l.scope.Reach == Children && node.Path == l.scope.Path
	l.last, l.descends = node.Path, inReach && node.NumChildren > 0
	return Delivery{Kind: znode.Created, Node: node, Revision: node.Modified}
}

func (l *listing) successor() (tree.Node, bool) {
	if l.last == "" {
		for r := range l.forest.Records(l.scope.Path, 0) {
			return r.Node(), true
		}
		return tree.Node{}, false
	}
	if l.descends {
		return l.childAfter(l.last, "")
	}
	for path := l.last; path != l.scope.Path; path = znode.Above(path) {
		name := path[strings.LastIndexByte(path, '/')+1:]
		if sibling, ok := l.childAfter(znode.Above(path), name); ok {
			return sibling, true
		}
	}
	return tree.Node{}, false
}

func (l *listing) childAfter(parent, name string) (tree.Node, bool) {
	for child := range l.forest.ChildrenAfter(parent, name) {
		return child, true
	}
	return tree.Node{}, false
}
