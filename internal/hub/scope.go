package hub

import "github.com/paddock/paddock/internal/znode"

// Reach is how far below its path a Scope extends.
type Reach uint8

// The reaches, from the narrowest to the widest.
const (
	Node Reach = iota
	Children
	Subtree
)

// A Scope is the part of the tree that a subscription follows.
type Scope struct {
	Path  string // absolute
	Reach Reach
}

func (s Scope) contains(path string) bool {
	switch s.Reach {
	case Subtree:
		return znode.Within(path, s.Path)
	case Children:
		return path == s.Path || znode.Above(path) == s.Path
	default:
		return path == s.Path
	}
}

// overlaps reports whether the scope has a path in the subtree at root.
func (s Scope) overlaps(root string) bool { return znode.Within(s.Path, root) || s.contains(root) }
