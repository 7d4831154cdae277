package hub

import "strings"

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
		return within(path, s.Path)
	case Children:
		return path == s.Path || Parent(path) == s.Path
	default:
		return path == s.Path
	}
}

// overlaps reports whether the scope has a path in the subtree at root.
func (s Scope) overlaps(root string) bool { return within(s.Path, root) || s.contains(root) }

// within reports whether path is root or lies below it.
func within(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/' || root == "/")
}

// Parent returns the parent of a valid path, and "" for "/".
func Parent(path string) string {
	if path == "/" {
		return ""
	}
	return path[:max(1, strings.LastIndexByte(path, '/'))]
}
