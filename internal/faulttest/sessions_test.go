package faulttest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

const shortTTL = time.Second

// A tenancy is a session, and the ephemerals that it is known to have made.
type tenancy struct {
	session *session.Session
	nodes   []string
}

func (t *tenancy) live() bool { return t.session.Context().Err() == nil }

// holdSession opens a session, gives it a node in every shard, and takes locks with
// it. The last is left open, so that an entry which it forgets is not swept away.
func (c *caller) holdSession() {
	s, err := c.engine.NewSession(c.working, session.TTL(pick(c.rand, shortTTL, shortTTL, shortTTL, 2*shortTTL)))
	if c.expect("NewSession", err, session.ErrExpired); err != nil {
		return
	}
	t := &tenancy{session: s}
	c.sessions.add(t)
	c.tally.add("sessions")

	term, cancel := context.WithTimeout(c.working, pick(c.rand, between(c.rand, 100, 1000), time.Hour, time.Hour))
	defer cancel()
	var users sync.WaitGroup
	for _, use := range []func(*caller, context.Context, *session.Session){
		(*caller).useLock, (*caller).useLock, (*caller).holdOffice, (*caller).holdOffice, (*caller).useFickleLock,
	} {
		users.Go(func() { c.newCaller(c.engine, c.member).repeat(term, func(c *caller) { use(c, term, s) }) })
	}
	users.Go(func() { c.moveIn(term, t) })
	select {
	case <-s.Context().Done():
		c.checkEnd(s)
	case <-term.Done():
	}
	cancel()
	if users.Wait(); c.working.Err() == nil {
		c.moveOut(t)
	}
}

func (c *caller) moveIn(ctx context.Context, t *tenancy) {
	for _, a := range c.openAreas() {
		path := fmt.Sprintf("%s/%d", a.present(), t.session.ID())
		_, err := c.engine.Create(ctx, path, nil, tree.Ephemeral(t.session.ID()), tree.Parents())
		if c.expect("Create", err, session.ErrExpired); err == nil {
			t.nodes = append(t.nodes, path)
		}
	}
}

func (c *caller) moveOut(t *tenancy) {
	ctx, cancel := c.impatiently()
	defer cancel()
	live := t.live()
	err := t.session.Close(ctx)
	if c.expect("Close", err); err != nil || !live {
		return
	}
	for _, path := range t.nodes {
		if exists, _ := c.engine.View().Exists(path); exists {
			c.violated(ephemeral, "%s is still there after %s closed its session", path, c.member)
		}
	}
}

// checkEnd makes sure that the cluster did not expire a session that its holder
// still counted on. Only the words of the cause tell who was first.
func (c *caller) checkEnd(s *session.Session) {
	switch cause := context.Cause(s.Context()); {
	case strings.Contains(cause.Error(), "the cluster has expired it"):
		c.violatedUnlessPaused(holderFirst, "session %d of %s: %v", s.ID(), c.member, cause)
	case errors.Is(cause, session.ErrExpired) && !isAny(cause, engine.ErrClosed, engine.ErrRemoved):
		c.tally.add("sessions expired on a running member")
	default:
		c.tally.add("sessions ended with their member")
	}
}
