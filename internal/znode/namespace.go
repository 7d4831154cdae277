package znode

import (
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
)

// A Namespace is the valid path of a node that some handle sees as "/". Its
// methods translate between that handle's relative paths and absolute ones.
// Both "" and "/" stand for the whole tree, and translate nothing.
type Namespace string

func (ns Namespace) isWhole() bool { return ns == "" || ns == "/" }

// Path validates a relative path and makes it absolute.
func (ns Namespace) Path(path string) (string, error) {
	if err := tree.ValidatePath(path); err != nil {
		return "", err
	}
	return ns.absolute(path), nil
}

func (ns Namespace) absolute(path string) string {
	switch {
	case ns.isWhole():
		return path
	case path == "/":
		return string(ns)
	}
	return string(ns) + path
}

// Ops returns ops with absolute paths, and leaves its argument alone. A proper
// namespace validates them first, so none can leave it or delete its root.
func (ns Namespace) Ops(ops []tree.Op) ([]tree.Op, error) {
	if ns.isWhole() {
		return ops, nil
	}
	if err := tree.Validate(ops...); err != nil {
		return nil, err
	}
	ops = slices.Clone(ops)
	for i := range ops {
		if o := &ops[i]; o.Flags.Has(op.Sequential) {
			o.Path = string(ns) + o.Path // the prefix "/" keeps its slash, or it would make a sibling
		} else {
			o.Path = ns.absolute(o.Path)
		}
	}
	return ops, nil
}

// Relative undoes Path. A path outside the namespace is returned as it is.
func (ns Namespace) Relative(path string) string {
	switch {
	case ns.isWhole() || !Within(path, string(ns)):
		return path
	case path == string(ns):
		return "/"
	}
	return strings.TrimPrefix(path, string(ns))
}

// Node returns n with a relative path.
func (ns Namespace) Node(n tree.Node) tree.Node {
	n.Path = ns.Relative(n.Path)
	return n
}

// Err returns the *tree.OpError in err with a relative path, or else err itself.
func (ns Namespace) Err(err error) error {
	failure, ok := errors.AsType[*tree.OpError](err)
	if !ok || ns.isWhole() {
		return err
	}
	return &tree.OpError{Index: failure.Index, Path: ns.Relative(failure.Path), Err: failure.Err}
}
