package lock

import (
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A cue says what must happen before another look at the tree is worth taking.
// The zero cue says that the wait is over.
type cue struct {
	subject
	bell <-chan struct{}
	at   time.Time // if not zero, look again then at the latest
}

// A subject is a scope in which a change may end a wait.
type subject struct {
	path      string
	scope     watch.Scope
	deletions bool // no other change matters
}

func changeOf(path string, scope watch.Scope) cue {
	return cue{subject: subject{path: path, scope: scope}}
}

// await calls look with the member's latest view, at once and after each cue that
// it returns, until it returns none or fails. It asks nothing of other members.
//
// Unless own is zero, it is a node of the session's, and look is given only views
// that have it: what is absent from any other view proves nothing.
func await(ctx context.Context, s *session.Session, own nodeID, look func(tree.View) (cue, error)) error {
	var self, other sentry
	defer self.dismiss()
	defer other.dismiss()
	for {
		view := s.Store().View()
		if own != (nodeID{}) && !own.in(view) {
			return blame(s, own.errLost())
		}
		next, err := look(view)
		if err != nil || next == (cue{}) {
			if err == nil {
				err = s.Context().Err()
			}
			return blame(s, err)
		}
		if self.subject == (subject{path: own.path}) && other.subject == next.subject {
			err = sleep(ctx, s, &self, &other, next)
		} else if err = self.post(ctx, s, subject{path: own.path}); err == nil {
			// A change may have come before the watch: look again before sleeping.
			err = other.post(ctx, s, next.subject)
		}
		if err != nil {
			return blame(s, err)
		}
	}
}

func sleep(ctx context.Context, s *session.Session, self, other *sentry, next cue) (err error) {
	var due <-chan time.Time
	if !next.at.IsZero() {
		// The time is the wall clock's, which may be stepped while the timer runs.
		due = time.After(min(time.Until(next.at), time.Second))
	}
	for woken := false; !woken && err == nil; {
		select {
		case <-self.ready():
			woken, err = self.drain(ctx)
		case <-other.ready():
			woken, err = other.drain(ctx)
		case <-due:
			woken = true
		case <-next.bell:
			woken = true
		case <-ctx.Done():
			err = ctx.Err()
		case <-s.Context().Done():
			err = s.Context().Err()
		}
	}
	return err
}

// A sentry watches one subject at a time. The zero sentry watches nothing.
type sentry struct {
	subject subject
	watcher *watch.Watcher
}

func (y *sentry) post(ctx context.Context, s *session.Session, at subject) (err error) {
	if y.subject == at {
		return nil
	}
	y.dismiss()
	if y.subject = at; at.path != "" {
		y.watcher, err = s.Store().Watch(ctx, at.path, at.scope, watch.Local())
	}
	return err
}

func (y *sentry) dismiss() {
	if y.watcher != nil {
		y.watcher.Close()
	}
	*y = sentry{}
}

func (y *sentry) ready() <-chan struct{} {
	if y.watcher == nil {
		return nil
	}
	return y.watcher.Ready()
}

// drain takes the events that have come, and reports whether any matters. A
// sentry that has lagged may have missed one, and has to be posted again.
func (y *sentry) drain(ctx context.Context) (matters bool, err error) {
	for {
		event, err := y.watcher.Next(ctx)
		if errors.Is(err, watch.ErrLagged) {
			y.dismiss()
			return true, nil
		} else if err != nil {
			return false, err
		}
		matters = matters || event.Type == watch.Deleted || !y.subject.deletions
		if !pending(y.watcher) {
			return matters, nil
		}
	}
}

// pending reports whether Next would return without waiting.
func pending(w *watch.Watcher) bool {
	select {
	case <-w.Ready():
		return true
	default:
		return false
	}
}
