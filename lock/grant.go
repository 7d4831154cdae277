package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// A Grant is one holding of a lock, a permit or leadership. Once it has ended it
// never comes back. It is safe for concurrent use.
type Grant struct {
	session   *session.Session
	entry     nodeID
	token     uint64
	contender *contender // nil unless it waited in a queue

	ctx    context.Context
	cancel context.CancelCauseFunc
	watch  sync.Once

	ending atomic.Bool
	ended  chan struct{}
	err    error // set before ended is closed
}

func newGrant(s *session.Session, entry nodeID, c *contender) *Grant {
	g := &Grant{session: s, entry: entry, token: uint64(entry.created), contender: c, ended: make(chan struct{})}
	g.ctx, g.cancel = context.WithCancelCause(s.Context())
	return g
}

// keepUnless returns the grant, or else gives up its entry and returns err.
func (g *Grant) keepUnless(ctx context.Context, err error) (*Grant, error) {
	if err == nil {
		return g, nil
	}
	if errors.Is(err, ErrLost) {
		g.cancel(err)
	} else if left := g.Unlock(ctx); errors.Is(err, ErrHeld) && left != nil && !errors.Is(left, ErrLost) {
		err = left // ErrHeld promises that the entry has gone
	}
	return nil, err
}

// Context returns a context that lasts as long as the grant, whatever becomes of
// the one that it was asked for with. Its cause matches [ErrReleased], [ErrLost] or
// that of the session.
//
// It ends before a release is proposed and, so long as the process and its clock
// run, before an expiry can admit a rival. An entry that someone else deletes ends
// it as soon as this member hears of that.
func (g *Grant) Context() context.Context {
	g.watch.Do(g.watchEntry) // a grant whose context nobody sees needs no goroutine
	return g.ctx
}

func (g *Grant) watchEntry() {
	if !g.entry.in(g.session.Store().View()) {
		g.cancel(g.entry.errLost())
		return
	}
	g.session.Go(func() {
		forever := func(tree.View) (cue, error) { return cue{bell: g.ended}, nil }
		g.cancel(await(g.ctx, g.session, g.entry, forever))
	})
}

// Token returns a fencing token: the revision that created the grant's entry. An
// exclusive grant's is above that of every earlier grant of its path, so a store
// that refuses tokens below the highest it has seen refuses former holders.
func (g *Grant) Token() uint64 { return g.token }

// Guard returns an operation that fails its transaction, with [tree.ErrFenced],
// once a rival can have been admitted. The transaction must be in the lock's shard.
func (g *Grant) Guard() tree.Op { return g.entry.guard() }

// Path returns the path of the grant's entry.
func (g *Grant) Path() string { return g.entry.path }

// Unlock ends the grant's context, and then releases it. If ctx ends first, or has
// ended, Unlock returns its error and the release goes on in the background.
//
// If the grant had been lost, the error matches [ErrLost] or the session's cause:
// the work may have overlapped with a rival's. Further calls wait for the same
// release, and report the same outcome.
func (g *Grant) Unlock(ctx context.Context) error {
	_, err := g.end(ctx, g.release)
	return err
}

func (g *Grant) release() error {
	_, err := remove(g.session, g.entry)
	return err
}

// end cancels the grant and waits for the first call's finish, which must remove
// the entry. It reports whether this is that call.
func (g *Grant) end(ctx context.Context, finish func() error) (first bool, err error) {
	inline := ctx.Done() == nil
	ctx = outliving(ctx, func() { first = g.startEnding(finish, inline) })
	return first, g.outcome(ctx)
}

// outliving calls release, and returns a context in which to wait for that: ctx,
// unless it is the very one that release has ended, and would not wait at all.
func outliving(ctx context.Context, release func()) context.Context {
	wasLive := ctx.Err() == nil
	release()
	if wasLive && errors.Is(context.Cause(ctx), ErrReleased) {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

func (g *Grant) startEnding(finish func() error, inline bool) (first bool) {
	g.cancel(ErrReleased)
	if g.ending.Swap(true) {
		return false
	}
	conclude := func() {
		if g.err = context.Cause(g.ctx); errors.Is(g.err, ErrReleased) {
			g.err = finish()
		}
		close(g.ended)
	}
	if inline || !g.session.Go(conclude) {
		conclude()
	}
	return true
}

func (g *Grant) outcome(ctx context.Context) error {
	select {
	case <-g.ended:
	case <-ctx.Done():
	}
	select {
	case <-g.ended:
		return g.err
	default:
	}
	if cause := context.Cause(g.ctx); !errors.Is(cause, ErrReleased) {
		return cause
	}
	return fmt.Errorf("lock: %s is being released in the background: %w", g.entry.path, ctx.Err())
}
