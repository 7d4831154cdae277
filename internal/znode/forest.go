package znode

import (
	"cmp"
	"slices"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
)

// A Forest is an immutable set of snapshots, one for each shard, that reads as
// one tree. At a mount point it shows the root of the mounted shard, or the
// stub for as long as it has no snapshot of that shard.
type Forest struct {
	root    *Snapshot
	mounted []shardSnapshot // the other shards, sorted by id
	routes  *mountTable     // the stubs that can be reached from the root shard
	visible *mountTable     // those of them whose shards have a snapshot
}

type shardSnapshot struct {
	shard    uint64
	snapshot *Snapshot
}

// NewForest returns a forest that has only an empty "/".
func NewForest() *Forest { return &Forest{root: emptyRoot()} }

func emptyRoot() *Snapshot { return New("/", 0, 0).currentSnapshot() }

// With returns a forest in which s is the snapshot of shard. A nil s drops the
// shard; the root shard is then empty again.
func (f *Forest) With(shard uint64, s *Snapshot) *Forest {
	old := f.Shard(shard)
	if s == old {
		return f
	}
	next := *f
	switch i, _ := f.search(shard); {
	case shard == RootShard && s == nil:
		next.root = emptyRoot()
	case shard == RootShard:
		next.root = s
	case s == nil:
		next.mounted = slices.Concat(f.mounted[:i], f.mounted[i+1:])
	case old == nil:
		next.mounted = slices.Concat(f.mounted[:i], []shardSnapshot{{shard, s}}, f.mounted[i:])
	default:
		next.mounted = slices.Clone(f.mounted)
		next.mounted[i].snapshot = s
	}
	if old == nil || s == nil || old.mounts != s.mounts || old.root != s.root {
		next.buildRoutes()
	}
	return &next
}

// buildRoutes follows stubs down from the root shard. It ends, because each
// step leads to a longer path.
func (f *Forest) buildRoutes() {
	routes, visible := f.root.Mounts(), []Mount(nil)
	for i := 0; i < len(routes); i++ {
		m := routes[i]
		if s := f.Shard(m.Shard); s != nil && s.root == m.Path {
			visible = append(visible, m)
			routes = append(routes, s.Mounts()...)
		}
	}
	f.routes, f.visible = newMountTable(routes), newMountTable(visible)
}

func (f *Forest) search(shard uint64) (int, bool) {
	return slices.BinarySearchFunc(f.mounted, shard, func(s shardSnapshot, shard uint64) int {
		return cmp.Compare(s.shard, shard)
	})
}

// Shard returns the snapshot of a shard, or nil.
func (f *Forest) Shard(shard uint64) *Snapshot {
	if shard == RootShard {
		return f.root
	}
	if i, ok := f.search(shard); ok {
		return f.mounted[i].snapshot
	}
	return nil
}

// Mounts returns the stubs that can be reached from the root shard, sorted by path.
func (f *Forest) Mounts() []Mount { return f.routes.sorted() }

// Locate returns the shard that holds path. The forest may lack its snapshot.
func (f *Forest) Locate(path string) uint64 {
	m, _ := f.routes.locate(path)
	return m.Shard
}

// Route returns the shard that should apply ops, or a *tree.OpError that wraps
// op.ErrCrossShard if they belong to several.
func (f *Forest) Route(ops []tree.Op) (uint64, error) {
	if f.routes == nil || len(ops) == 0 {
		return RootShard, nil
	}
	shard := f.Locate(anchorOf(&ops[0]))
	for i := 1; i < len(ops); i++ {
		if f.Locate(anchorOf(&ops[i])) != shard {
			// An invalid path belongs to no shard, and is the better explanation.
			return 0, cmp.Or[error](tree.Validate(ops...), &tree.OpError{Index: i, Path: ops[i].Path, Err: op.ErrCrossShard})
		}
	}
	return shard, nil
}

// shownAt returns the snapshot that answers for path.
func (f *Forest) shownAt(path string) *Snapshot {
	m, _ := f.visible.locate(path)
	return f.Shard(m.Shard)
}
