package presence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/paddock/paddock/tree"
)

// A Node is an ephemeral node that its [Keeper] puts back whenever its session is
// lost, or somebody deletes it or changes its data. It is safe for concurrent use.
type Node struct {
	keeper *Keeper
	path   string

	ctx    context.Context
	cancel context.CancelCauseFunc
	edited chan struct{} // rings when wanted has changed
	done   chan struct{}

	mu     sync.Mutex
	wanted edition
	status status
}

// An edition is one of the successive values that the owner gave the node.
type edition struct {
	number uint64
	data   []byte
}

const firstEdition = 1

// A status is what came of the last attempt to bring the tree into line.
type status struct {
	edition  uint64 // the last that was written, or refused
	err      error
	outdated chan struct{} // closed when there is a later one
}

func newNode(k *Keeper, path string, data []byte) *Node {
	n := &Node{
		keeper: k, path: path, edited: make(chan struct{}, 1), done: make(chan struct{}),
		wanted: edition{firstEdition, data}, status: status{outdated: make(chan struct{})},
	}
	n.ctx, n.cancel = context.WithCancelCause(k.ctx)
	return n
}

// Path returns the node's path.
func (n *Node) Path() string { return n.path }

// Set replaces the node's data, and returns once the tree has that or later data.
//
// Unless the data is too large or the node has stopped, it is the node's from now
// on even if Set fails: the Keeper writes it as soon as it can.
func (n *Node) Set(ctx context.Context, data []byte) error {
	if err := tree.Validate(tree.Set(n.path, data, tree.AnyVersion)); err != nil {
		return err
	}
	n.mu.Lock()
	next := edition{n.wanted.number + 1, bytes.Clone(data)}
	n.wanted = next
	n.mu.Unlock()
	select {
	case n.edited <- struct{}{}:
	default:
	}
	return n.await(ctx, next.number, settings{})
}

// Err returns nil while the node is in the tree, as far as this member knows.
// While the Keeper is working to put it back, Err says what is in the way, such as
// session.ErrExpired, [ErrTaken] or [tree.ErrQuota]. Once the node has stopped, it
// returns [ErrClosed] or the engine's error.
func (n *Node) Err() error {
	if n.ctx.Err() != nil {
		return context.Cause(n.ctx)
	}
	_, status := n.state()
	return status.err
}

// Done returns a channel that is closed when the node has stopped for good,
// because it, its Keeper or the engine was closed, or the engine has failed.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close removes the node, and returns once it is gone or the engine has stopped.
// If ctx ends first, it goes in the background. It may be called more than once.
func (n *Node) Close(ctx context.Context) error {
	n.cancel(ErrClosed)
	select {
	case <-n.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("presence: %s will go in the background: %w", n.path, ctx.Err())
	}
}

func (n *Node) state() (edition, status) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.wanted, n.status
}

// report publishes a status. With edition 0 it answers nobody who waits.
func (n *Node) report(edition uint64, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.status.outdated)
	n.status = status{edition, err, make(chan struct{})}
}

// await returns what came of an edition, or of a later one.
func (n *Node) await(ctx context.Context, edition uint64, s settings) error {
	for {
		_, status := n.state()
		if waitsForName := s.whenFree && errors.Is(status.err, ErrTaken); status.edition >= edition && !waitsForName {
			return status.err
		}
		select {
		case <-status.outdated:
		case <-n.ctx.Done():
			return context.Cause(n.ctx)
		case <-ctx.Done():
			if status.err != nil {
				return fmt.Errorf("%w: %w", ctx.Err(), status.err)
			}
			return ctx.Err()
		}
	}
}

func (n *Node) finish(cause error) {
	n.cancel(cause)
	n.keeper.release(n.path)
	close(n.done)
}
