package lock

import (
	"context"
	"errors"

	"github.com/paddock/paddock/session"
)

// Lead campaigns in the election at path, and calls work each time that it is
// elected. It opens a session with opts, and another whenever one is lost, and
// then joins the back of the queue. Calls of work never overlap.
//
// The context given to work ends when ctx does or leadership is lost. In the first
// case leadership is kept until work returns, so that it can finish in peace,
// under the grant's context.
//
// If work returns while it still leads, Lead resigns and returns what work did.
// If leadership was lost, or work unlocked the grant to give others a turn, its
// result is dropped and Lead campaigns again. Lead also returns when ctx ends
// between terms, when the engine stops, and when path cannot hold an election.
func Lead(ctx context.Context, source session.Source, path string, value []byte, work func(context.Context, *Grant) error, opts ...session.Option) error {
	for ctx.Err() == nil {
		s, err := source.NewSession(ctx, opts...)
		if err != nil {
			return err
		}
		if finished, err := leadIn(ctx, s, path, value, work); finished {
			return err
		}
	}
	return ctx.Err()
}

// leadIn serves at most one term, and closes the session.
func leadIn(ctx context.Context, s *session.Session, path string, value []byte, work func(context.Context, *Grant) error) (finished bool, err error) {
	defer s.Close(ctx)
	grant, err := NewElection(s, path).Campaign(ctx, value)
	if err != nil {
		return s.Context().Err() == nil && !errors.Is(err, ErrLost), err
	}
	// A child of the grant's, so that it ends in the same instant.
	term, cancel := context.WithCancelCause(grant.Context())
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()
	err = work(valuesOf{term, ctx}, grant)
	// A guard may have failed before the grant's context has heard why.
	return grant.Context().Err() == nil && grant.entry.in(s.Store().View()), err
}

// valuesOf is a context that also has the values of another.
type valuesOf struct {
	context.Context
	other context.Context
}

func (c valuesOf) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.other.Value(key)
}
