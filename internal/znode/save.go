package znode

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/wire"
)

// A tree is stored as one record about itself, and then one for each node, in
// the order of byPath:
//
//	'm'                        format, revision, sealed, root
//	'n' depth (2 bytes) path   stat, data
const (
	metaKey       = "m"
	nodeKeyTag    = 'n'
	nodeKeyHeader = 3
	storeFormat   = 1
)

// markUnsaved notes a committed write.
func (t *Tree) markUnsaved(w replacement) {
	// A record that dates from after the last save is listed already, so a hot
	// node is listed once, with no set to consult.
	switch {
	case w.before == nil:
		t.unsaved = append(t.unsaved, w.after.Path)
	case w.before.lastTouched() <= t.savedRevision:
		t.unsaved = append(t.unsaved, w.before.Path)
	}
}

// Unsaved returns, in O(1), the keys and values that have changed since the
// last call or Load. The list grows until it is taken, so a tree that is not
// stored must call Unsaved all the same.
//
// The iterator may run later, on another goroutine, while the tree goes on. It
// yields in key order, the tree's own record always among the rest; a nil value
// deletes its key. The slices are valid only during the yield.
func (t *Tree) Unsaved() iter.Seq2[[]byte, []byte] {
	snapshot, paths := t.currentSnapshot(), t.unsaved
	t.unsaved, t.savedRevision = nil, t.revision
	return func(yield func(key, value []byte) bool) {
		key, value := []byte(metaKey), snapshot.appendMeta(nil)
		if !yield(key, value) {
			return
		}
		for _, k := range sortedKeys(paths) {
			key = k.appendTo(key[:0])
			var stored []byte
			if r := snapshot.Record(k.path); r != nil {
				value = append(appendStat(value[:0], r), r.data...)
				stored = value
			}
			if !yield(key, stored) {
				return
			}
		}
	}
}

func (s *state) appendMeta(dst []byte) []byte {
	var sealed uint64
	if s.sealed {
		sealed = 1
	}
	return wire.AppendBytes(wire.AppendUints(dst, storeFormat, uint64(s.revision), sealed), s.root)
}

type nodeKey struct {
	depth uint16
	path  string
}

func (k nodeKey) appendTo(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint16(append(dst, nodeKeyTag), k.depth), k.path...)
}

// sortedKeys returns the key of each path, once.
func sortedKeys(paths []string) []nodeKey {
	keys := make([]nodeKey, len(paths))
	for i, path := range paths {
		keys[i] = nodeKey{uint16(depthOf(path)), path}
	}
	slices.SortFunc(keys, func(a, b nodeKey) int {
		if a.depth != b.depth {
			return cmp.Compare(a.depth, b.depth)
		}
		return strings.Compare(a.path, b.path)
	})
	return slices.Compact(keys)
}
