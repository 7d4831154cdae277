package engine

import (
	"context"
	"errors"

	"github.com/paddock/paddock/engine/internal/shard"
	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A Handle uses the tree: all of it, as an [Engine] does, or as far as
// [Handle.Namespace] and [Handle.ReadOnly] allow. It is safe for concurrent use.
//
// Writes are linearizable, durable on a quorum before they return, and applied
// once. Byte slices are the caller's own, going in and coming out.
type Handle struct {
	member    *member
	namespace znode.Namespace
	readOnly  bool
}

// Create makes a node, and returns it; a sequential one has its number in its
// path. See [tree.Create] for how it can fail.
func (h *Handle) Create(ctx context.Context, path string, data []byte, opts ...tree.CreateOption) (tree.Node, error) {
	return only(h.Multi(ctx, tree.Create(path, data, opts...)))
}

// Set replaces a node's data if it is at the given version, which may be
// [tree.AnyVersion], and returns the node.
func (h *Handle) Set(ctx context.Context, path string, data []byte, version int64) (tree.Node, error) {
	return only(h.Multi(ctx, tree.Set(path, data, version)))
}

// Put sets a node's data, or creates the node and its missing ancestors.
func (h *Handle) Put(ctx context.Context, path string, data []byte) (tree.Node, error) {
	return only(h.Multi(ctx, tree.Put(path, data)))
}

// Delete removes a node that has no children, if it is at the given version,
// which may be [tree.AnyVersion].
func (h *Handle) Delete(ctx context.Context, path string, version int64) error {
	_, err := h.Multi(ctx, tree.Delete(path, version))
	return err
}

// DeleteAll removes a node and all below it, in one transaction.
func (h *Handle) DeleteAll(ctx context.Context, path string) error {
	_, err := h.Multi(ctx, tree.DeleteAll(path))
	return err
}

func only(nodes []tree.Node, err error) (tree.Node, error) {
	if err != nil {
		return tree.Node{}, err
	}
	return nodes[0], nil
}

// Multi applies all the operations or none, and returns one node for each. If one
// fails, the error is a [*tree.OpError] that says which. They must all be in one
// shard.
func (h *Handle) Multi(ctx context.Context, ops ...tree.Op) ([]tree.Node, error) {
	return h.write(ctx, shard.AppendTxn, ops)
}

func (h *Handle) write(ctx context.Context, encode encoder, ops []tree.Op) ([]tree.Node, error) {
	if h.readOnly {
		return nil, ErrReadOnly
	}
	ops, err := h.namespace.Ops(ops)
	if err != nil {
		return nil, err
	}
	nodes, err := h.member.write(ctx, encode, ops)
	if h.namespace != "" {
		for i := range nodes {
			nodes[i] = h.namespace.Node(nodes[i])
		}
	}
	return nodes, h.namespace.Err(err)
}

// Get returns a node, or fails with [tree.ErrNoNode]. It is linearizable: it sees
// every write that returned, on any member, before it was called.
func (h *Handle) Get(ctx context.Context, path string) (tree.Node, error) {
	view, err := h.latest(ctx, path)
	if err != nil {
		return tree.Node{}, err
	}
	return view.Get(path)
}

// Exists reports whether a node exists. It is linearizable.
func (h *Handle) Exists(ctx context.Context, path string) (bool, error) {
	view, err := h.latest(ctx, path)
	if err != nil {
		return false, err
	}
	return view.Exists(path)
}

// Children returns the sorted names of a node's children. It is linearizable. To
// page through a large directory, Sync and use the view's ChildrenAfter.
func (h *Handle) Children(ctx context.Context, path string) ([]string, error) {
	view, err := h.latest(ctx, path)
	if err != nil {
		return nil, err
	}
	return view.Children(path)
}

// latest returns a view that is up to date in the shard that holds path.
func (h *Handle) latest(ctx context.Context, path string) (tree.View, error) {
	absolute, err := h.namespace.Path(path)
	if err != nil {
		return nil, err
	}
	forest, err := h.member.read(ctx, absolute)
	if err != nil {
		return nil, err
	}
	return h.confine(forest), nil
}

// Sync waits until [Handle.View] has every write, in every shard, that returned
// before it was called.
func (h *Handle) Sync(ctx context.Context) error { return h.member.syncBelow(ctx, "/", true) }

// View returns the tree as this member has it now. That costs nothing, works
// without a quorum, and includes the member's own finished writes, but may lag
// behind those of others. The view never changes.
func (h *Handle) View() tree.View { return h.confine(h.member.forest()) }

func (h *Handle) confine(forest *znode.Forest) tree.View {
	if h.namespace == "" {
		return forest
	}
	return znode.Confine(forest, string(h.namespace))
}

// Watch follows the changes in a scope, from no earlier than [Handle.Sync] would.
// The path need not exist. The context bounds the set-up only; close the watcher
// when it is no longer needed.
func (h *Handle) Watch(ctx context.Context, path string, scope watch.Scope, opts ...watch.Option) (*watch.Watcher, error) {
	if err := h.member.node.Err(); err != nil {
		return nil, err
	}
	source := h.member.watchSource
	source.Prefix = string(h.namespace)
	return watch.Open(ctx, source, path, scope, opts...)
}

// Namespace returns a handle that sees the node at path as "/", and nothing
// outside it; so do its views, watchers, sessions and locks. It creates the node
// if need be, unless h is read-only.
//
// That guards against mistakes, not against code that has the Engine: every
// member holds all the data.
func (h *Handle) Namespace(ctx context.Context, path string) (*Handle, error) {
	absolute, err := h.namespace.Path(path)
	if err != nil {
		return nil, err
	}
	exists, err := h.Exists(ctx, path)
	if err == nil && !exists && !h.readOnly {
		_, err = h.Create(ctx, path, nil, tree.Parents())
	}
	if err != nil && !errors.Is(err, tree.ErrNodeExists) {
		return nil, err
	}
	return &Handle{member: h.member, namespace: znode.Namespace(absolute), readOnly: h.readOnly}, nil
}

// ReadOnly returns a handle on the same nodes whose writes and sessions fail
// with [ErrReadOnly].
func (h *Handle) ReadOnly() *Handle {
	return &Handle{member: h.member, namespace: h.namespace, readOnly: true}
}
