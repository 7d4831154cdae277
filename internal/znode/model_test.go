package znode

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
)

// A model is a naive twin of Tree: a map that it scans for every question and
// copies for every transaction.
type model struct {
	nodes    map[string]modelNode
	revision tree.Revision
	now      time.Time
	changes  []modelChange // of the last transaction
	wrote    bool
}

type modelNode struct {
	tree.Node
	everCreated uint64
	limit       tree.Quota
}

type modelChange struct {
	Kind     ChangeKind
	Node     tree.Node
	Revision tree.Revision
}

func newModel() *model {
	m := &model{nodes: map[string]modelNode{}, revision: 1, now: time.Unix(0, 0)}
	m.nodes["/"] = m.blank("/")
	return m
}

func (m *model) blank(p string) modelNode {
	return modelNode{Node: tree.Node{Path: p, Stat: tree.Stat{
		Created: m.revision, Modified: m.revision, ChildrenModified: m.revision,
		CreateTime: m.now, ModifyTime: m.now,
	}}}
}

// transact runs steps on a copy, which it keeps if they succeed and write.
func (m *model) transact(now int64, steps func(*model) error) error {
	m.changes = nil
	next := &model{nodes: maps.Clone(m.nodes), revision: m.revision + 1, now: time.Unix(0, now)}
	if err := steps(next); err != nil || !next.wrote {
		return err
	}
	for _, p := range slices.Backward(next.subtree("/")) {
		if n := next.nodes[p]; n.Container && n.NumChildren == 0 && n.everCreated > 0 {
			next.remove(p)
		}
	}
	*m = *next
	return nil
}

func (m *model) apply(now int64, ops []tree.Op) (results []tree.Node, err error) {
	err = m.transact(now, func(m *model) error {
		for i, o := range ops {
			n, err := m.step(o)
			if err != nil {
				return &tree.OpError{Index: i, Path: o.Path, Err: err}
			}
			if o.Kind != op.Create && o.Kind != op.Set && o.Kind != op.Put {
				n.Data = nil
			}
			results = append(results, n)
		}
		return nil
	})
	return results, err
}

// removeIf deletes the nodes that match, in one transaction.
func (m *model) removeIf(now int64, match func(tree.Node) bool) {
	_ = m.transact(now, func(m *model) error {
		for _, p := range m.subtree("/") {
			if match(m.nodes[p].Node) {
				m.remove(p)
			}
		}
		return nil
	})
}

func (m *model) step(o tree.Op) (tree.Node, error) {
	n, exists := m.nodes[o.Path]
	versioned := o.Kind == op.Set || o.Kind == op.Delete || o.Kind == op.Check
	switch {
	case o.Kind == op.Create:
		return m.create(o)
	case o.Kind == op.Put && !exists:
		return m.create(tree.Create(o.Path, o.Data, tree.Parents()))
	case o.Kind == op.CheckAbsent && !exists:
		return tree.Node{Path: o.Path}, nil
	case o.Kind == op.CheckAbsent:
		return n.Node, tree.ErrNodeExists
	case o.Kind == op.CheckCreated && (!exists || uint64(n.Created) != o.Created):
		return n.Node, tree.ErrFenced
	case !exists:
		return n.Node, tree.ErrNoNode
	case versioned && o.Version != tree.AnyVersion && o.Version != n.Version:
		return n.Node, tree.ErrBadVersion
	case o.Kind == op.Delete && n.NumChildren > 0:
		return n.Node, tree.ErrNotEmpty
	case o.Kind == op.Delete, o.Kind == op.DeleteAll:
		for _, p := range slices.Backward(m.subtree(o.Path)) {
			m.remove(p)
		}
	case o.Kind == op.Set, o.Kind == op.Put:
		n.Data, n.Version, n.Modified, n.ModifyTime = o.Data, n.Version+1, m.revision, m.now
		return n.Node, m.store(Changed, n)
	case o.Kind == op.SetQuota:
		limit := tree.Quota{Nodes: o.MaxNodes, Bytes: o.MaxBytes}
		m.wrote, n.limit = m.wrote || limit != n.limit, limit
		m.nodes[o.Path] = n
	}
	return n.Node, nil
}

func (m *model) create(o tree.Op) (tree.Node, error) {
	if o.Owner == deadSession {
		return tree.Node{}, op.ErrExpired
	}
	dir := path.Dir(o.Path)
	if _, exists := m.nodes[dir]; !exists {
		if !o.Flags.Has(op.Parents | op.ContainerParents) {
			return tree.Node{}, tree.ErrNoNode
		}
		parent := tree.Create(dir, nil, tree.Parents())
		if o.Flags.Has(op.ContainerParents) {
			parent = tree.Create(dir, nil, tree.ContainerParents(), tree.Container())
		}
		if _, err := m.create(parent); err != nil {
			return tree.Node{}, err
		}
	}
	n := m.blank(o.Path)
	n.Data, n.Owner, n.TTL, n.Container = o.Data, tree.SessionID(o.Owner), time.Duration(o.TTL), o.Flags.Has(op.Container)
	if o.Flags.Has(op.Sequential) {
		n.Sequential, n.Number = true, m.nodes[dir].everCreated
		n.Path += fmt.Sprintf("%010d", n.Number)
	}
	if _, exists := m.nodes[n.Path]; exists {
		return tree.Node{}, tree.ErrNodeExists
	}
	if m.nodes[dir].Owner != 0 {
		return tree.Node{}, tree.ErrEphemeralParent
	}
	m.touchParent(n.Path, +1)
	return n.Node, m.store(Created, n)
}

func (m *model) store(kind ChangeKind, n modelNode) error {
	before := map[string]tree.Quota{}
	for p, limited := range m.nodes {
		if limited.limit != (tree.Quota{}) {
			before[p] = m.usage(p)
		}
	}
	m.nodes[n.Path] = n
	m.changes, m.wrote = append(m.changes, modelChange{kind, n.Node, m.revision}), true
	for p, was := range before {
		is, limit := m.usage(p), m.nodes[p].limit
		if limit.Nodes > 0 && is.Nodes > max(was.Nodes, limit.Nodes) || limit.Bytes > 0 && is.Bytes > max(was.Bytes, limit.Bytes) {
			return tree.ErrQuota
		}
	}
	return nil
}

func (m *model) remove(p string) {
	m.changes, m.wrote = append(m.changes, modelChange{Deleted, m.nodes[p].Node, m.revision}), true
	delete(m.nodes, p)
	m.touchParent(p, -1)
}

func (m *model) touchParent(child string, gained int) {
	parent := m.nodes[path.Dir(child)]
	parent.NumChildren += gained
	parent.ChildVersion++
	parent.ChildrenModified = m.revision
	if gained > 0 {
		parent.everCreated++
	}
	m.nodes[parent.Path] = parent
}

// subtree returns root and the paths below it, in the order of Walk.
func (m *model) subtree(root string) (paths []string) {
	for p := range m.nodes {
		if p == root || root == "/" || strings.HasPrefix(p, root+"/") {
			paths = append(paths, p)
		}
	}
	slashFirst := func(p string) string { return strings.ReplaceAll(p, "/", "\x00") }
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(slashFirst(a), slashFirst(b)) })
	return paths
}

func (m *model) usage(root string) (used tree.Quota) {
	for _, p := range m.subtree(root) {
		used.Nodes++
		used.Bytes += int64(len(m.nodes[p].Data))
	}
	return used
}
