package znode

import (
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
)

// RootShard is the shard that holds "/".
const RootShard = 1

// A Mount says that Shard holds the subtree at Path.
type Mount struct {
	Path  string
	Shard uint64
}

// A mountTable is an immutable set of mounts, so that comparing two pointers
// tells that nothing has changed. The empty table is nil.
type mountTable struct{ shards map[string]uint64 }

func newMountTable(mounts []Mount) *mountTable {
	if len(mounts) == 0 {
		return nil
	}
	shards := make(map[string]uint64, len(mounts))
	for _, m := range mounts {
		shards[m.Path] = m.Shard
	}
	return &mountTable{shards}
}

// with returns a table in which m is present or not.
func (t *mountTable) with(m Mount, present bool) *mountTable {
	shards := map[string]uint64{m.Path: m.Shard}
	if t != nil {
		maps.Copy(shards, t.shards)
	}
	if !present {
		delete(shards, m.Path)
	}
	if len(shards) == 0 {
		return nil
	}
	return &mountTable{shards}
}

// locate returns the longest mount that covers path, or else the root shard and false.
func (t *mountTable) locate(path string) (Mount, bool) {
	if t != nil && len(path) <= tree.MaxPathLen {
		for ; path != ""; path = Above(path) {
			if shard, ok := t.shards[path]; ok {
				return Mount{path, shard}, true
			}
		}
	}
	return Mount{"/", RootShard}, false
}

func (t *mountTable) sorted() []Mount {
	if t == nil {
		return nil
	}
	mounts := make([]Mount, 0, len(t.shards))
	for path, shard := range t.shards {
		mounts = append(mounts, Mount{path, shard})
	}
	slices.SortFunc(mounts, func(a, b Mount) int { return strings.Compare(a.Path, b.Path) })
	return mounts
}

// anchorOf returns the path that decides an operation's shard. The sequential
// prefix "/jobs" makes a sibling of /jobs, and "/jobs/" a child.
func anchorOf(o *tree.Op) string {
	if o.Flags.Has(op.Sequential) {
		return parentOf(o.Path)
	}
	return o.Path
}
