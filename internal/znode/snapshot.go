package znode

import (
	"iter"
	"math"

	"github.com/paddock/paddock/tree"
)

// A Snapshot is one shard at one moment. It is safe for concurrent use.
type Snapshot struct{ state }

// Root returns the path at which the shard begins.
func (s *Snapshot) Root() string { return s.root }

// Revision returns the shard's revision.
func (s *Snapshot) Revision() tree.Revision { return s.revision }

// Sealed reports whether the shard has been sealed by [Tree.Seal].
func (s *Snapshot) Sealed() bool { return s.sealed }

// Len counts the shard's nodes, with its root and its stubs.
func (s *Snapshot) Len() int { return s.nodes.Len() }

// Mounts returns the shard's stubs, sorted by path.
func (s *Snapshot) Mounts() []Mount { return s.mounts.sorted() }

// Record returns the node at path, or nil.
func (s *Snapshot) Record(path string) *Record { return s.find(path, s.revision) }

// Owners yields, in order, each session that owns a node. It takes O(log n) a session.
func (s *Snapshot) Owners() iter.Seq[tree.SessionID] {
	return func(yield func(tree.SessionID) bool) {
		for id := s.firstOwner(1); id != 0 && yield(id) && id < math.MaxUint64; {
			id = s.firstOwner(id + 1)
		}
	}
}

// Owns reports whether the session owns a node.
func (s *Snapshot) Owns(id tree.SessionID) bool { return id != 0 && s.firstOwner(id) == id }

// firstOwner returns the lowest owner that is at least from, or 0.
func (s *Snapshot) firstOwner(from tree.SessionID) tree.SessionID {
	for r := range s.owned(from) {
		return r.owner
	}
	return 0
}

// Expiring yields the nodes that have a TTL. It scans the whole shard.
func (s *Snapshot) Expiring() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		s.nodes.Ascend(func(r *Record) bool { return r.TTL() == 0 || yield(r) })
	}
}
