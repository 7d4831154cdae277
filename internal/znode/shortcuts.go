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
type shortcuts []shortcut

type shortcut struct {
	hash   atomic.Uint64 // spares a look at another path's record, which is a cache miss
	record atomic.Pointer[Record]
}

const (
	minShortcuts = 1 << 6
	maxShortcuts = 1 << 17 // 2 MiB; in a larger tree, they lead to the nodes written last
)

var shortcutSeed = maphash.MakeSeed()

func (s shortcuts) pair(hash uint64) []shortcut {
	first := hash & uint64(len(s)-2)
	return s[first : first+2]
}

// seek returns the slot that holds a path, and its record; or else nil.
func (s shortcuts) seek(path string, hash uint64) (*shortcut, *Record) {
	for pair, i := s.pair(hash), 0; i < len(pair); i++ {
		if pair[i].hash.Load() == hash {
			if r := pair[i].record.Load(); r != nil && r.Path == path {
				return &pair[i], r
			}
		}
	}
	return nil, nil
}

func (s shortcuts) get(path string) *Record {
	_, r := s.seek(path, maphash.String(shortcutSeed, path))
	return r
}

// set makes r, which may be nil, the record at path.
func (s shortcuts) set(path string, r *Record) {
	hash := maphash.String(shortcutSeed, path)
	if slot, _ := s.seek(path, hash); slot != nil {
		slot.record.Store(r)
	} else if r != nil {
		s.add(hash, r)
	}
}

func (s shortcuts) add(hash uint64, r *Record) {
	pair := s.pair(hash)
	slot := &pair[0]
	if pair[1].record.Load() == nil {
		slot = &pair[1]
	}
	slot.hash.Store(hash)
	slot.record.Store(r)
}

// fitting returns a table with room for so many nodes. One that is outgrown stays
// right for the snapshots that have it, since they are all older than that.
func (s shortcuts) fitting(nodes int) shortcuts {
	if 4*nodes <= len(s) || len(s) == maxShortcuts {
		return s
	}
	larger := make(shortcuts, 2*len(s))
	for i := range s {
		if r := s[i].record.Load(); r != nil {
			larger.add(s[i].hash.Load(), r)
		}
	}
	return larger
}
