// Package session ties nodes and locks to the life of their holder.
//
// A [Session] comes from Engine.NewSession. The engine keeps it alive; there is
// nothing to renew by hand, and no connection state to follow. It ends by
// [Session.Close], when its engine closes, fails or restarts, or a TTL after its
// member was last heard. Its ephemeral nodes, and so its locks, go with it.
//
// A session that has ended never comes back: open another.
package session

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

var (
	// ErrExpired means that a session has ended. It is the cause of the session's
	// context, and the failure of a create that names the session as its owner.
	ErrExpired = op.ErrExpired

	// ErrClosed is the cause when [Session.Close] ended it. It matches ErrExpired too.
	ErrClosed = lease.ErrClosed
)

// An Option adjusts a new session.
type Option func(*lease.Settings)

// TTL sets how long the session outlives its member's silence: 10 seconds by
// default, and from 1 second to 24 hours. A shorter one frees a dead holder's
// locks sooner; a longer one rides out longer stalls. An election that takes
// less than half of it ends no session.
func TTL(ttl time.Duration) Option {
	return func(s *lease.Settings) { s.TTL = ttl }
}

// A Store is the part of an engine that recipes, such as locks, are built on.
// The methods are those of engine.Handle.
type Store interface {
	Multi(ctx context.Context, ops ...tree.Op) ([]tree.Node, error)
	View() tree.View
	Watch(ctx context.Context, path string, scope watch.Scope, opts ...watch.Option) (*watch.Watcher, error)
	Sync(ctx context.Context) error
}

// A Source opens sessions, for recipes that outlive any one. An engine and a
// namespace handle are Sources.
type Source interface {
	NewSession(ctx context.Context, opts ...Option) (*Session, error)
}

// A Session owns ephemeral nodes. It is safe for concurrent use.
type Session lease.Lease

func (s *Session) lease() *lease.Lease { return (*lease.Lease)(s) }

// ID returns the id to give to tree.Ephemeral. No other session ever has it.
func (s *Session) ID() tree.SessionID { return s.lease().ID() }

// Member returns the name of the member that holds the session.
func (s *Session) Member() string { return s.lease().Member() }

// TTL returns the session's time to live.
func (s *Session) TTL() time.Duration { return s.lease().TTL() }

// Context returns a context that is cancelled when the session ends. If its
// member is cut off, that happens before the others can expire the session, so
// long as the process and its clock run.
//
// The cause matches [ErrExpired], or is the failure that stopped the engine.
func (s *Session) Context() context.Context { return s.lease().Context() }

// Store returns the handle that opened the session.
func (s *Session) Store() Store { return s.lease().Store() }

// Go runs a recipe's background work in a goroutine that the engine's Close waits
// for, so work must return soon after the session's context ends. Once the engine
// has closed, Go does nothing and reports false.
func (s *Session) Go(work func()) bool { return s.lease().Go(work) }

// Close ends the session, and returns once its ephemeral nodes are gone from every
// shard. If ctx ends first, they go in the background. Closing a session that has
// already ended only waits for that.
func (s *Session) Close(ctx context.Context) error { return s.lease().Close(ctx) }
