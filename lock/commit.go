package lock

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// A nodeID tells a node from its namesakes. Names recur, because a container that
// is made anew numbers its children from the start.
type nodeID struct {
	path    string
	created tree.Revision
}

func idOf(node tree.Node) nodeID { return nodeID{node.Path, node.Created} }

func (id nodeID) guard() tree.Op { return tree.CheckCreated(id.path, id.created) }

func (id nodeID) in(view tree.View) bool {
	node, err := view.Get(id.path)
	return err == nil && node.Created == id.created
}

func (id nodeID) errLost() error { return fmt.Errorf("%w: %s", ErrLost, id.path) }

// commit applies ops under the session's context. So its outcome is unknown only
// if the session ends, which takes the session's nodes anyway, or if its shard was
// unmounted, and so had none left.
func commit(s *session.Session, ops ...tree.Op) ([]tree.Node, error) {
	nodes, err := s.Store().Multi(s.Context(), ops...)
	return nodes, blame(s, err)
}

// blame replaces an error with the end of the session, if that may be behind it.
func blame(s *session.Session, err error) error {
	if err != nil && s.Context().Err() != nil {
		return context.Cause(s.Context())
	}
	return err
}

// remove deletes one of the session's nodes, in one transaction with ops. If the
// node has gone already, that fails with ErrLost.
func remove(s *session.Session, id nodeID, ops ...tree.Op) ([]tree.Node, error) {
	const own = 2
	all := append(make([]tree.Op, 0, own+len(ops)), id.guard(), tree.Delete(id.path, tree.AnyVersion))
	nodes, err := commit(s, append(all, ops...)...)
	if err == nil {
		return nodes[own:], nil
	}
	if failed, ok := errors.AsType[*tree.OpError](err); ok && failed.Index >= own {
		return nil, &tree.OpError{Index: failed.Index - own, Path: failed.Path, Err: failed.Err}
	} else if errors.Is(err, tree.ErrFenced) {
		return nil, id.errLost()
	}
	return nil, err
}

// attempt waits for do only as long as ctx lasts. If do succeeds when nobody is
// waiting any more, its result goes to undo.
func attempt[T any](ctx context.Context, s *session.Session, do func() (T, error), undo func(T)) (result T, err error) {
	if ctx.Done() == nil {
		return do()
	}
	type outcome struct {
		result T
		err    error
	}
	done := make(chan outcome) // unbuffered, so that exactly one side owns the result
	started := s.Go(func() {
		result, err := do()
		select {
		case done <- outcome{result, err}:
		case <-ctx.Done():
			if err == nil {
				undo(result)
			}
		}
	})
	if !started {
		return result, context.Cause(s.Context())
	}
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
		return result, blame(s, ctx.Err())
	}
}
