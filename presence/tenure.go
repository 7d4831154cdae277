package presence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// retryPause spaces out attempts after a refusal, such as a full quota, whose end
// no event on the node itself announces.
const retryPause = time.Second

// run keeps the node in the tree, session after session. It alone writes the node.
func (n *Node) run(sess *session.Session) {
	var err error
	for err == nil {
		t := tenure{node: n, sess: sess}
		if err = t.serve(); err == nil {
			n.report(0, context.Cause(sess.Context()))
			sess, err = n.keeper.session(n.ctx)
		}
		if n.ctx.Err() != nil {
			t.withdraw()
			err = ErrClosed
		}
	}
	n.finish(err)
}

// A tenure is a node's time on one session. Its writes run under the session's
// context, so that either their outcome is known or the session's end undoes them.
type tenure struct {
	node  *Node
	sess  *session.Session
	rival tree.Revision // when the node that is known to be in the way was created
}

// serve returns nil when the session ends, and an error when the node must stop.
func (t *tenure) serve() error {
	for t.sess.Context().Err() == nil {
		if err := t.step(); err != nil && t.sess.Context().Err() == nil {
			return err
		}
	}
	return nil
}

// step brings the tree into line, and waits for a reason to look again. It goes by
// the state, not by events, so a watcher that lags is just one more such reason.
func (t *tenure) step() error {
	n := t.node
	w, err := t.sess.Store().Watch(n.ctx, n.path, watch.Node, watch.Local())
	if err != nil {
		return err
	}
	defer w.Close()

	wanted, _ := n.state()
	err = t.write(wanted.data)
	if t.sess.Context().Err() != nil || isRace(err) {
		return nil
	}
	n.report(wanted.number, err)
	var retry <-chan time.Time
	if err != nil && !errors.Is(err, ErrTaken) {
		retry = time.After(retryPause)
	}
	select {
	case <-w.Ready():
	case <-n.edited:
	case <-retry:
	case <-t.sess.Context().Done():
	case <-n.ctx.Done():
	}
	return n.ctx.Err()
}

// isRace reports whether a write failed because the node came or went after it
// was read, or because the session is about to be reported as ended.
func isRace(err error) bool {
	return errors.Is(err, tree.ErrFenced) || errors.Is(err, tree.ErrNodeExists) || errors.Is(err, session.ErrExpired)
}

func (t *tenure) write(data []byte) error {
	path := t.node.path
	found, ours := t.find()
	switch {
	case ours && bytes.Equal(found.Data, data):
		return nil
	case ours:
		return t.commit(tree.CheckCreated(path, found.Created), tree.Set(path, data, tree.AnyVersion))
	case found.Created != 0 && found.Created == t.rival:
		return errTakenBy(found)
	}
	// The view may lag, so only a refusal proves that a rival is still there.
	err := t.commit(tree.Create(path, data, tree.Ephemeral(t.sess.ID()), tree.ContainerParents()))
	if errors.Is(err, tree.ErrNodeExists) {
		if found, _ = t.find(); found.Path != "" {
			t.rival = found.Created
			return errTakenBy(found)
		}
	}
	return err
}

// withdraw returns once the node is gone, or the engine has stopped.
func (t *tenure) withdraw() {
	if t.node.keeper.ctx.Err() == nil { // or else the session takes all nodes at once
		if found, ours := t.find(); ours {
			// This fails only if the node is gone already, or the session has ended.
			_ = t.commit(tree.CheckCreated(found.Path, found.Created), tree.Delete(found.Path, tree.AnyVersion))
		}
		if t.sess.Context().Err() == nil {
			return
		}
	}
	_ = t.sess.Close(context.Background())
}

// find returns the node at the path, or the zero Node.
func (t *tenure) find() (found tree.Node, ours bool) {
	found, _ = t.sess.Store().View().Get(t.node.path)
	return found, found.Owner == t.sess.ID()
}

func (t *tenure) commit(ops ...tree.Op) error {
	_, err := t.sess.Store().Multi(t.sess.Context(), ops...)
	return err
}

func errTakenBy(rival tree.Node) error {
	if rival.Owner == 0 {
		return fmt.Errorf("%w: %s is a persistent node", ErrTaken, rival.Path)
	}
	return fmt.Errorf("%w: session %d has %s", ErrTaken, rival.Owner, rival.Path)
}
