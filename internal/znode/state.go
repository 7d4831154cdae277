package znode

import (
	"iter"
	"strings"
	"sync"

	"github.com/paddock/paddock/tree"
)

// state is the contents of a shard: changing in a Tree, fixed in a Snapshot.
type state struct {
	root     string
	revision tree.Revision
	sealed   bool
	nodes    index[*Record]

	// The rest is derived from nodes, and kept so by swap.
	shortcuts  shortcuts
	sequential index[*Record]
	ephemeral  index[*Record]
	quotas     index[quota]
	mounts     *mountTable
}

func newState(root string) state {
	return state{
		root:       root,
		nodes:      newIndex(byPath),
		shortcuts:  make(shortcuts, minShortcuts),
		sequential: newIndex(byNumber),
		ephemeral:  newIndex(byOwner),
		quotas:     newIndex(quotaByPath),
	}
}

// freeze returns, in O(1), a copy that later writes leave alone.
func (s *state) freeze() state {
	frozen := *s
	frozen.nodes = s.nodes.freeze()
	frozen.sequential = s.sequential.freeze()
	frozen.ephemeral = s.ephemeral.freeze()
	frozen.quotas = s.quotas.freeze()
	return frozen
}

// swap replaces one record of a node by another; nil stands for no node. It is
// the only way in which records come and go, and swap(after, before) undoes it.
func (s *state) swap(before, after *Record) {
	node, update := after, (*index[*Record]).put
	if after == nil {
		node, update = before, (*index[*Record]).remove
	}
	update(&s.nodes, node)
	// A change that leaves no revision on the record, as a quota's or an undoing
	// does, must not reach older snapshots by a shortcut.
	if after != nil && after.lastTouched() > s.revision {
		s.addShortcut(after)
	} else {
		s.shortcuts.set(node.Path, nil)
	}
	if node.isSequential() {
		update(&s.sequential, node)
	}
	if node.owner != 0 {
		update(&s.ephemeral, node)
	}
	if node.IsStub() {
		s.mounts = s.mounts.with(Mount{node.Path, node.extra.shard}, after != nil)
	}
	s.account(node.Path, before, after)
}

func (s *state) addShortcut(r *Record) {
	s.shortcuts = s.shortcuts.fitting(s.nodes.Len())
	s.shortcuts.set(r.Path, r)
}

// searchKeys are lent to the btree, which would move each new one to the heap.
var searchKeys = sync.Pool{New: func() any { return new(Record) }}

// find returns the record at path, or nil. It was written at revision or before.
func (s *state) find(path string, revision tree.Revision) *Record {
	if r := s.shortcuts.get(path); r != nil && r.lastTouched() <= revision {
		return r
	}
	key := searchKeys.Get().(*Record)
	key.Path, key.depth = path, uint16(depthOf(path))
	r, _ := s.nodes.Get(key)
	key.Path = ""
	searchKeys.Put(key)
	return r
}

// children yields, in order, the children of parent whose names sort after the
// given one.
func (s *state) children(parent *Record, afterName string) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		if parent.NumChildren() == 0 {
			return
		}
		start := &Record{Path: childOf(parent.Path, afterName), depth: parent.depth + 1}
		dir := strings.TrimSuffix(start.Path, afterName)
		s.nodes.AscendGreaterOrEqual(start, func(r *Record) bool {
			return r.dir() == dir && (r.Path == start.Path || yield(r))
		})
	}
}

// owned yields the ephemeral nodes of the sessions from first up, by owner.
func (s *state) owned(first tree.SessionID) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		s.ephemeral.AscendGreaterOrEqual(&Record{owner: first}, yield)
	}
}
