package lease

import (
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// The causes with which a lease's context ends.
var (
	ErrClosed   = fmt.Errorf("%w: it was closed", op.ErrExpired)
	errUnheard  = fmt.Errorf("%w: this member could not renew it within its TTL", op.ErrExpired)
	errReported = fmt.Errorf("%w: the cluster has expired it", op.ErrExpired)
)

// Settings are what a session's options decide.
type Settings struct {
	TTL time.Duration
}

// The bounds and the default of a TTL.
const (
	MinTTL     = time.Second
	DefaultTTL = 10 * time.Second
	MaxTTL     = 24 * time.Hour
)

// Store is session.Store.
type Store interface {
	Multi(ctx context.Context, ops ...tree.Op) ([]tree.Node, error)
	View() tree.View
	Watch(ctx context.Context, path string, scope watch.Scope, opts ...watch.Option) (*watch.Watcher, error)
	Sync(ctx context.Context) error
}

// A Lease is the holder's side of one session. A session.Session is one.
type Lease struct {
	keeper *Keeper
	id     tree.SessionID
	ttl    time.Duration
	store  Store

	ctx     context.Context
	cancel  context.CancelCauseFunc
	removal *removal // set, under the keeper's lock, when it ends
}

// ID returns the session's id.
func (l *Lease) ID() tree.SessionID { return l.id }

// TTL returns the session's time to live.
func (l *Lease) TTL() time.Duration { return l.ttl }

// Member returns the name of the member that holds it.
func (l *Lease) Member() string { return l.keeper.member }

// Store returns the handle that it was opened on.
func (l *Lease) Store() Store { return l.store }

// Context ends when the session does.
func (l *Lease) Context() context.Context { return l.ctx }

// Go runs work in a goroutine that the engine's Close waits for, so work must
// return soon after the session's context ends. It reports false, and does
// nothing, once the engine has closed.
func (l *Lease) Go(work func()) bool { return l.keeper.crew.Go(work) }

// Close ends the session, and waits until its nodes are gone.
func (l *Lease) Close(ctx context.Context) error { return l.end(ctx, ErrClosed) }

// Expire is Close as if the TTL had run out.
func (l *Lease) Expire(ctx context.Context) error { return l.end(ctx, errUnheard) }

// ExpireAll is Expire for every session of the lease's member.
func (l *Lease) ExpireAll(ctx context.Context) error { return l.keeper.endAll(ctx, errUnheard) }

func (l *Lease) end(ctx context.Context, cause error) error {
	l.keeper.mu.Lock()
	l.keeper.drop(l, cause)
	removal := l.removal
	l.keeper.mu.Unlock()
	return l.keeper.await(ctx, removal)
}
