package session_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// owner opens a session that owns /a and /b.
func owner(t *testing.T, eng *engine.Engine) *session.Session {
	ctx, cancel := context.WithCancel(testkit.Context(t))
	defer cancel() // which must not end the session
	s := testkit.Must(eng.NewSession(ctx, session.TTL(time.Hour)))(t)
	testkit.Must(s.Store().Multi(ctx, tree.Create("/a", nil, tree.Ephemeral(s.ID())), tree.Create("/b", nil, tree.Ephemeral(s.ID()))))(t)
	return s
}

func TestTTLHasADefaultAndBounds(t *testing.T) {
	eng, ctx := enginetest.New(t), testkit.Context(t)
	s := testkit.Must(eng.NewSession(ctx))(t)
	want := engine.SessionInfo{ID: s.ID(), Member: s.Member(), TTL: 10 * time.Second}
	if listed := eng.Sessions(); len(listed) != 1 || listed[0] != want || s.Member() != "m0" || s.TTL() != want.TTL {
		t.Errorf("got sessions %+v; want %+v", listed, want)
	}
	for ttl, valid := range map[time.Duration]bool{-1: false, 0: false, time.Second - 1: false, time.Second: true, 24 * time.Hour: true, 24*time.Hour + 1: false} {
		if _, err := eng.NewSession(ctx, session.TTL(ttl)); (err == nil) != valid || !valid && !strings.Contains(err.Error(), ttl.String()) {
			t.Errorf("a TTL of %v gave %v", ttl, err)
		}
	}
}

func TestCloseTakesTheEphemeralsInOneTransactionAndIsFinal(t *testing.T) {
	eng, ctx := enginetest.New(t), testkit.Context(t)
	s := owner(t, eng)
	w := testkit.Must(eng.Watch(ctx, "/", watch.Children))(t)
	testkit.OK(t, s.Context().Err())
	testkit.OK(t, s.Close(ctx))
	testkit.Is(t, context.Cause(s.Context()), session.ErrClosed, session.ErrExpired)
	first, second := testkit.Must(w.Next(ctx))(t), testkit.Must(w.Next(ctx))(t)
	if first.Type != watch.Deleted || !first.More || second.Revision != first.Revision {
		t.Errorf("got %+v, then %+v", first, second)
	}

	testkit.OK(t, s.Close(ctx))
	for _, id := range []tree.SessionID{s.ID(), s.ID() + 1} {
		_, err := eng.Create(ctx, "/a", nil, tree.Ephemeral(id))
		testkit.Is(t, err, session.ErrExpired)
	}
}

func TestExpiryIsNotMistakenForClose(t *testing.T) {
	s := owner(t, enginetest.New(t))
	enginetest.Expire(t, s)
	testkit.OK(t, s.Close(testkit.Context(t)))
	if cause := context.Cause(s.Context()); !errors.Is(cause, session.ErrExpired) || errors.Is(cause, session.ErrClosed) {
		t.Errorf("the cause is %v", cause)
	}
}

func TestCloseWithADeadContextFinishesInTheBackground(t *testing.T) {
	c := enginetest.NewCluster(t, 3)
	s := owner(t, c.Engine(0))
	c.Partition(0)
	dead, cancel := context.WithCancel(t.Context())
	cancel()
	testkit.Is(t, s.Close(dead), context.Canceled)
	testkit.Is(t, context.Cause(s.Context()), session.ErrClosed)
	c.Heal()
	testkit.Eventually(t, "the nodes are gone", func() bool {
		return len(testkit.Must(c.Engine(1).Children(testkit.Context(t), "/"))(t)) == 0
	})
}

func TestEngineCloseWaitsForBackgroundWork(t *testing.T) {
	eng := enginetest.New(t)
	s := owner(t, eng)
	var finished atomic.Bool
	s.Go(func() {
		<-eng.Done()
		time.Sleep(50 * time.Millisecond) // slower than the rest of Close
		finished.Store(true)
	})
	testkit.OK(t, eng.Close())
	if !finished.Load() {
		t.Error("Close returned before the work did")
	}
	if s.Go(func() {}) {
		t.Error("a closed engine took more work")
	}
}
