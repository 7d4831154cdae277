package znode

import (
	"iter"

	"github.com/paddock/paddock/tree"
)

// Confine returns the view of v's subtree at prefix, a valid path, in which
// prefix is "/". Paths in nodes and errors are relative too.
func Confine(v tree.View, prefix string) tree.View {
	if ns := Namespace(prefix); !ns.isWhole() {
		return confined{v, ns}
	}
	return v
}

type confined struct {
	whole tree.View
	ns    Namespace
}

// read calls a method of the whole view, translating its path and its error.
func read[T any](ns Namespace, path string, method func(string) (T, error)) (result T, err error) {
	if path, err = ns.Path(path); err != nil {
		return result, err
	}
	result, err = method(path)
	return result, ns.Err(err)
}

func (c confined) Get(path string) (tree.Node, error) {
	n, err := read(c.ns, path, c.whole.Get)
	return c.ns.Node(n), err
}

func (c confined) Exists(path string) (bool, error) { return read(c.ns, path, c.whole.Exists) }

func (c confined) Children(path string) ([]string, error) { return read(c.ns, path, c.whole.Children) }

func (c confined) ChildrenAfter(path, afterName string) iter.Seq[tree.Node] {
	return c.nodes(c.whole.ChildrenAfter(c.absolute(path), afterName))
}

func (c confined) Walk(path string) iter.Seq[tree.Node] {
	return c.nodes(c.whole.Walk(c.absolute(path)))
}

func (c confined) Ascend(path string, from uint64) iter.Seq2[uint64, tree.Node] {
	return c.numberedNodes(c.whole.Ascend(c.absolute(path), from))
}

func (c confined) Descend(path string, from uint64) iter.Seq2[uint64, tree.Node] {
	return c.numberedNodes(c.whole.Descend(c.absolute(path), from))
}

func (c confined) Revision(path string) tree.Revision { return c.whole.Revision(c.absolute(path)) }

func (c confined) Usage(path string) (used, limit tree.Quota, ok bool) {
	return c.whole.Usage(c.absolute(path))
}

// absolute serves the methods that report no error: an invalid path becomes "",
// at which no view has a node.
func (c confined) absolute(path string) string {
	path, _ = c.ns.Path(path)
	return path
}

func (c confined) nodes(nodes iter.Seq[tree.Node]) iter.Seq[tree.Node] {
	return func(yield func(tree.Node) bool) {
		nodes(func(n tree.Node) bool { return yield(c.ns.Node(n)) })
	}
}

func (c confined) numberedNodes(nodes iter.Seq2[uint64, tree.Node]) iter.Seq2[uint64, tree.Node] {
	return func(yield func(uint64, tree.Node) bool) {
		nodes(func(number uint64, n tree.Node) bool { return yield(number, c.ns.Node(n)) })
	}
}
