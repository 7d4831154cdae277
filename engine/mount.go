package engine

import (
	"context"
	"errors"
	"fmt"
	pathpkg "path"
	"slices"
	"time"

	"github.com/paddock/paddock/engine/internal/shard"
	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/internal/outcome"
	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/replication"
	"github.com/paddock/paddock/tree"
)

// Mounting takes three commits, and so does unmounting:
//
//	reserve a shard (root) -> make its stub (parent) -> start it (root)
//	seal it (the shard)    -> delete its stub (parent) -> drop it (root)
//
// Each step can be repeated, and the state tells which is next. So the caller and
// the root's leader both simply advance whatever they find.

// MaxMounts is how many mounts a cluster may have.
const MaxMounts = replication.MaxShards - 1

// Mount creates path, and its missing ancestors, as the root of a shard: a Raft
// group with its own log, leader and apply loop. The tree still reads as one, but
// a transaction cannot span shards.
//
// If path is a mount point already, Mount does nothing, so every instance may call
// it as it starts. If it is an ordinary node, Mount fails with [tree.ErrNodeExists].
func (e *Engine) Mount(ctx context.Context, path string) error {
	if err := tree.ValidatePath(path); err != nil {
		return err
	} else if path == "/" {
		return e.Err()
	}
	m := e.member
	var begun bool // once it is, the janitor would finish it
	err := m.routed(ctx, func() error {
		node, s, reserved, err := m.findMount(ctx, path)
		switch {
		case err != nil:
			return err
		case reserved:
			begun = true
			return m.advance(ctx, s)
		case node.Path != "" && !node.MountPoint:
			return &tree.OpError{Path: path, Err: tree.ErrNodeExists}
		case len(m.node.Shards()) >= replication.MaxShards:
			return &tree.OpError{Path: path, Err: fmt.Errorf("%w: there are %d mounts already", tree.ErrTooLarge, MaxMounts)}
		case begun: // the janitor was quicker, and may have been refused
			if err := e.tryCreate(ctx, path); err != nil {
				return err
			}
		}
		err = m.node.ReserveShard(ctx, path)
		begun = begun || err == nil
		return again(err)
	})
	if _, refused := errors.AsType[*tree.OpError](err); err != nil && begun && !refused {
		return outcome.Unknown(err)
	}
	return err
}

// tryCreate returns what, other than a node at path, keeps one from being made.
func (e *Engine) tryCreate(ctx context.Context, path string) error {
	_, err := e.Multi(ctx, tree.Create(path, nil, tree.Parents()), tree.CheckAbsent(path)) // which cannot both pass
	if errors.Is(err, tree.ErrNodeExists) {
		return nil
	}
	return err
}

// again has routed go round once more after a step that succeeded.
func again(err error) error {
	if err != nil {
		return err
	}
	return op.ErrMoved
}

// Unmount deletes a mount point that has no children, and its shard. Revisions,
// and so tokens, under the path go on rising. It fails with [tree.ErrNoNode],
// [ErrNotMounted] or [tree.ErrNotEmpty].
func (e *Engine) Unmount(ctx context.Context, path string) error {
	if err := tree.ValidatePath(path); err != nil {
		return err
	}
	m := e.member
	var sealed replication.Shard
	err := m.routed(ctx, func() error {
		node, s, reserved, err := m.findMount(ctx, path)
		switch {
		case err != nil:
			return err
		case node.Path == "":
			return &tree.OpError{Path: path, Err: tree.ErrNoNode}
		case !node.MountPoint || path == "/":
			return &tree.OpError{Path: path, Err: ErrNotMounted}
		case !reserved || !s.Started():
			return op.ErrMoved
		}
		result, err := m.node.Propose(ctx, s.ID, shard.Seal())
		if sealed = s; errors.Is(err, replication.ErrNoShard) {
			return nil // another caller, or the janitor, has been quicker
		} else if err != nil {
			return err
		} else if err := shard.Sealed(result); err != nil {
			return &tree.OpError{Path: path, Err: err}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := m.advance(ctx, sealed); !moved(err) {
		return m.explain(ctx, outcome.Unknown(err))
	}
	return nil
}

// findMount returns the node at path, if any, and the shard reserved for it, if any.
func (m *member) findMount(ctx context.Context, path string) (_ tree.Node, _ replication.Shard, reserved bool, err error) {
	forest, err := m.read(ctx, pathpkg.Dir(path))
	if err == nil {
		err = m.node.Sync(ctx, replication.Root)
	}
	if err != nil {
		return tree.Node{}, replication.Shard{}, false, err
	}
	node, _ := forest.Get(path)
	shards := m.node.Shards()
	if i := slices.IndexFunc(shards, func(s replication.Shard) bool { return s.Label == path }); i >= 0 {
		return node, shards[i], true, nil
	}
	return node, replication.Shard{}, false, nil
}

// advance takes a shard as far as it is going. It returns nil if that is mounted,
// and an error for which moved is true if the shard is gone or needs another look.
func (m *member) advance(ctx context.Context, s replication.Shard) error {
	if s.Started() {
		if err := m.node.Sync(ctx, s.ID); err != nil {
			return err
		}
		forest := m.forest()
		switch snapshot := forest.Shard(uint64(s.ID)); {
		case snapshot == nil:
			return op.ErrMoved
		case snapshot.Sealed():
			if err := m.deleteStub(ctx, znode.Mount{Path: s.Label, Shard: uint64(s.ID)}, snapshot.Revision()); err != nil {
				return err
			}
			return again(m.node.DropShard(ctx, s))
		case forest.Locate(s.Label) == uint64(s.ID):
			return nil
		}
	}
	parent := replication.ShardID(m.forest().Locate(pathpkg.Dir(s.Label)))
	result, err := m.node.Propose(ctx, parent, shard.Mount(s.Label, s.ID))
	if err != nil {
		return err
	}
	seed, refusal := shard.Mounted(result)
	switch inTheWay, _ := m.forest().Get(s.Label); {
	case refusal == nil:
		return again(m.node.StartShard(ctx, s.ID, seed))
	case moved(refusal), inTheWay.MountPoint: // a stray stub, which the janitor deletes
		return op.ErrMoved
	}
	if err := m.node.DropShard(ctx, s); err != nil || !m.node.Dropped(s.ID) {
		return again(err)
	}
	return &tree.OpError{Path: s.Label, Err: refusal}
}

func (m *member) deleteStub(ctx context.Context, stub znode.Mount, floor tree.Revision) error {
	return m.routed(ctx, func() error {
		// A shard that holds a stub cannot be sealed, so this one stays the parent.
		dir := pathpkg.Dir(stub.Path)
		forest, err := m.read(ctx, dir)
		if err == nil {
			command := shard.Unmount(stub.Path, replication.ShardID(stub.Shard), floor)
			_, err = m.node.Propose(ctx, replication.ShardID(forest.Locate(dir)), command)
		}
		return err
	})
}

// finishMounts is the janitor that completes what callers left half done. A step
// that came late can leave a stub for a shard that is gone; it deletes those too.
func (m *member) finishMounts(ctx context.Context) time.Duration {
	if !m.node.Leads(replication.Root) {
		return idle
	}
	var errs []error
	for _, stub := range m.forest().Mounts() {
		if m.node.Dropped(replication.ShardID(stub.Shard)) {
			errs = append(errs, m.deleteStub(ctx, stub, 0))
		}
	}
	for _, s := range m.node.Shards() {
		forest := m.forest()
		snapshot := forest.Shard(uint64(s.ID))
		if s.ID != replication.Root && (snapshot == nil || snapshot.Sealed() || forest.Locate(s.Label) != uint64(s.ID)) {
			errs = append(errs, m.advance(ctx, s))
		}
	}
	return retryAfter(errors.Join(errs...))
}
