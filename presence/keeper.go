package presence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

var (
	// ErrTaken means that somebody else has a node at the path.
	ErrTaken = errors.New("presence: the name is taken")
	// ErrClosed means that a [Node], or its [Keeper], has been closed.
	ErrClosed = errors.New("presence: closed")
)

// A Keeper keeps any number of nodes in the tree, on one session that it replaces
// whenever it is lost. It is safe for concurrent use.
type Keeper struct {
	source session.Source
	opts   []session.Option

	ctx     context.Context
	cancel  context.CancelCauseFunc
	opening chan struct{} // full while someone replaces the session

	mu      sync.Mutex
	current *session.Session
	nodes   map[string]*Node
}

// NewKeeper returns a Keeper that opens its sessions on an engine or a namespace
// handle, with the given options. It opens the first when a node needs it.
func NewKeeper(source session.Source, opts ...session.Option) *Keeper {
	k := &Keeper{source: source, opts: opts, opening: make(chan struct{}, 1), nodes: map[string]*Node{}}
	k.ctx, k.cancel = context.WithCancelCause(context.Background())
	return k
}

// An Option adjusts [Keeper.Announce] or [Group.Join].
type Option func(*settings)

type settings struct{ whenFree bool }

// WhenFree waits for a name that is taken, for as long as the context allows. It
// suits an instance that succeeds one that crashed on another member, whose node
// stays for up to a TTL.
func WhenFree() Option { return func(s *settings) { s.whenFree = true } }

// Announce creates an ephemeral node, with its missing ancestors as containers,
// and keeps it there until it, the Keeper or the engine is closed. It fails with
// [ErrTaken] if the path has a node already.
//
// The context bounds the first creation only. A call that fails leaves no node,
// though if the context has ended, one may come and go in the background.
func (k *Keeper) Announce(ctx context.Context, path string, data []byte, opts ...Option) (*Node, error) {
	var s settings
	for _, apply := range opts {
		apply(&s)
	}
	if err := tree.Validate(tree.Create(path, data)); err != nil {
		return nil, err
	}
	n, err := k.start(ctx, path, bytes.Clone(data), s)
	if err != nil {
		return nil, err
	}
	if err := n.await(ctx, firstEdition, s); err != nil {
		_ = n.Close(ctx)
		return nil, err
	}
	return n, nil
}

// Close removes all the Keeper's nodes, in one transaction for each shard, and
// ends its session. If ctx ends first, they go in the background. It may be
// called more than once.
func (k *Keeper) Close(ctx context.Context) error {
	k.cancel(ErrClosed)
	if last := k.latestSession(); last != nil {
		return last.Close(ctx)
	}
	return nil
}

// start sets a node to work, once no other of this Keeper's has the path: to the
// tree, the two would be one owner.
func (k *Keeper) start(ctx context.Context, path string, data []byte, s settings) (*Node, error) {
	for {
		sess, err := k.session(ctx)
		if err != nil {
			return nil, err
		}
		n, fresh := k.reserve(path, data)
		if fresh {
			if !sess.Go(func() { n.run(sess) }) {
				n.finish(context.Cause(sess.Context()))
			}
			return n, nil
		}
		taken := fmt.Errorf("%w: this keeper has %s already", ErrTaken, path)
		if n.ctx.Err() == nil && !s.whenFree {
			return nil, taken
		}
		select {
		case <-n.done:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", ctx.Err(), taken)
		}
	}
}

func (k *Keeper) reserve(path string, data []byte) (n *Node, fresh bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	n, found := k.nodes[path]
	if !found {
		n = newNode(k, path, data)
		k.nodes[path] = n
	}
	return n, !found
}

func (k *Keeper) release(path string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.nodes, path)
}

func (k *Keeper) latestSession() *session.Session {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current
}

// session returns the live session, and opens one if there is none.
func (k *Keeper) session(ctx context.Context) (*session.Session, error) {
	if k.ctx.Err() != nil {
		return nil, ErrClosed
	}
	select {
	case k.opening <- struct{}{}:
		defer func() { <-k.opening }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	last := k.latestSession()
	if last != nil && last.Context().Err() == nil {
		return last, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(k.ctx, cancel)()
	next, err := k.replace(ctx, last)
	if k.ctx.Err() != nil {
		if next != nil { // Close may have come too soon to see it
			_ = next.Close(k.ctx)
		}
		return nil, ErrClosed
	}
	return next, err
}

func (k *Keeper) replace(ctx context.Context, last *session.Session) (*session.Session, error) {
	// A session ends here before its nodes go, and they would pass for a rival's.
	if last != nil {
		if err := last.Close(ctx); err != nil {
			return nil, err
		}
	}
	next, err := k.source.NewSession(ctx, k.opts...)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = next
	return next, nil
}
