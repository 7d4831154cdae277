package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/tree"
)

// An explained error has been through explain.
type explained struct{ error }

func (e explained) Unwrap() error { return e.error }

// explain adds to the error of a call whose context has ended the context's
// cause, and why the member could not serve the call in time.
func (m *member) explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || !errors.Is(err, ctx.Err()) || errors.As(err, new(explained)) {
		return err
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(err, cause):
	case errors.As(cause, new(*tree.OpError)) || errors.Is(cause, ErrUnknownOutcome):
		// It is another call's outcome, as under an errgroup, and must not pass for this one's.
		err = fmt.Errorf("%w: %s", err, cause.Error())
	default:
		err = fmt.Errorf("%w: %w", err, cause)
	}
	if problem := m.node.Problem(); problem != "" && m.node.Err() == nil {
		err = fmt.Errorf("%w (%s)", err, problem)
	}
	return explained{err}
}
