package znode

import (
	"hash/maphash"
	"sync/atomic"
)

// shortcuts find most records without descending the btree. One table serves a
// tree and its snapshots. It holds only records that the tree has now, so one that
// is no newer than a snapshot is that snapshot's too.
//
// A path may be in either of two slots, or pushed out of both. Only the tree writes.
type shortcuts []atomic.Pointer[Record]

const (
	minShortcuts = 1 << 6
	maxShortcuts = 1 << 18 // 2 MiB; in a larger tree, they lead to the nodes written last
)

var shortcutSeed = maphash.MakeSeed()

func (s shortcuts) slots(path string) []atomic.Pointer[Record] {
	first := (maphash.String(shortcutSeed, path) & uint64(len(s)-1)) &^ 1
	return s[first : first+2]
}

func (s shortcuts) get(path string) *Record {
	slots := s.slots(path)
	for i := range slots {
		if r := slots[i].Load(); r != nil && r.Path == path {
			return r
		}
	}
	return nil
}

// set makes r, which may be nil, the record at path.
func (s shortcuts) set(path string, r *Record) {
	slots := s.slots(path)
	free := &slots[0]
	for i := range slots {
		if held := slots[i].Load(); held == nil {
			free = &slots[i]
		} else if held.Path == path {
			slots[i].Store(r)
			return
		}
	}
	if r != nil {
		free.Store(r)
	}
}

// fitting returns a table with room for so many nodes. One that is outgrown stays
// right for the snapshots that have it, since they are all older than that.
func (s shortcuts) fitting(nodes int) shortcuts {
	if 4*nodes <= len(s) || len(s) == maxShortcuts {
		return s
	}
	larger := make(shortcuts, 2*len(s))
	for i := range s {
		if r := s[i].Load(); r != nil {
			larger.set(r.Path, r)
		}
	}
	return larger
}
