package tree

import "iter"

// A View is the tree at one moment. It never changes, takes no lock, and is
// safe for concurrent use. The data that it returns is the caller's own copy.
//
// Errors are of type [*OpError]. The iterators take O(log n) to start, may be
// used again, and yield nothing for a path that is missing or invalid.
type View interface {
	// Get returns a node, or fails with ErrNoNode.
	Get(path string) (Node, error)

	// Exists reports whether a node exists. It fails only for an invalid path.
	Exists(path string) (bool, error)

	// Children returns the names of a node's children, sorted bytewise, or
	// fails with ErrNoNode.
	Children(path string) ([]string, error)

	// ChildrenAfter yields, in order of name, the children whose names sort
	// after afterName. To page through a directory, start with "" and go on
	// from the last name seen.
	ChildrenAfter(path, afterName string) iter.Seq[Node]

	// Walk yields a node and all below it, depth first: parents before their
	// children, siblings in order of name.
	Walk(path string) iter.Seq[Node]

	// Ascend yields the sequential children numbered from and above, lowest
	// first, whatever their prefixes.
	Ascend(path string, from uint64) iter.Seq2[uint64, Node]

	// Descend yields the sequential children numbered from and below, highest
	// first, whatever their prefixes.
	Descend(path string, from uint64) iter.Seq2[uint64, Node]

	// Revision returns the revision of the shard that holds path, whether or
	// not a node is there.
	Revision(path string) Revision

	// Usage returns what a subtree uses and may use, if SetQuota has put a
	// limit on this very path.
	Usage(path string) (used, limit Quota, ok bool)
}
