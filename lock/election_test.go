package lock_test

import (
	"context"
	"errors"
	"iter"
	"testing"
	"time"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

func TestLeaderWhoseSessionExpiresRejoinsAtTheBack(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	campaign := func(s *session.Session, value string) *call[*lock.Grant] {
		return enqueue(ctx, t, s, path, func(ctx context.Context) (*lock.Grant, error) {
			return lock.NewElection(s, path).Campaign(ctx, []byte(value))
		})
	}
	observer := lock.NewElection(s[2], path)
	next, stop := iter.Pull2(observer.Follow(ctx))
	defer stop()
	wantLeader := func(want string) {
		t.Helper()
		node, err, _ := next()
		wantEqual(t, "the followed leader", string(testkit.Must(node, err)(t).Data), want)
		if node, err = observer.Leader(ctx); want == "" {
			testkit.Is(t, err, lock.ErrNoLeader)
		}
		wantEqual(t, "the leader", string(node.Data), want)
	}
	wantLeader("")
	first := campaign(s[1], "a").succeeds(t)
	wantLeader("a")
	second := campaign(s[2], "b")

	cluster.Crash(leader)
	enginetest.Expire(t, s[1])
	wantEnded(first.Context(), t, session.ErrExpired)
	testkit.Is(t, errOf(lock.NewElection(s[1], path).Campaign(ctx, nil)), session.ErrExpired)
	again := campaign(open(t, cluster.Engine((leader+1)%3)), "a again")
	grant := second.succeeds(t)
	wantLeader("b")
	testkit.Is(t, first.Unlock(ctx), session.ErrExpired)
	again.waits(t)

	testkit.Must(s[2].Store().Multi(ctx, grant.Guard(), tree.Set(grant.Path(), []byte("b moved"), tree.AnyVersion)))(t)
	wantLeader("b moved")
	testkit.OK(t, grant.Unlock(ctx))
	wantLeader("a again")
	testkit.OK(t, again.succeeds(t).Unlock(ctx))
	wantLeader("")

	enginetest.Expire(t, s[2])
	_, err, _ := next()
	testkit.Is(t, err, session.ErrExpired)
}

// A tap is a source that shows the sessions that it opens.
type tap struct {
	session.Source
	opened chan *session.Session
}

func (p tap) NewSession(ctx context.Context, opts ...session.Option) (*session.Session, error) {
	s, err := p.Source.NewSession(ctx, opts...)
	p.opened <- s
	return s, err
}

func TestLeadCarriesOnThroughLostSessionsAndEntries(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	source := tap{cluster.Engine((leader + 1) % 3), make(chan *session.Session, 10)}
	terms, finish, errDone := make(chan *lock.Grant), make(chan struct{}), errors.New("done")
	rival := hold(t, s[2])
	lead := enqueue(ctx, t, s[2], path, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, lock.Lead(ctx, source, path, nil, func(ctx context.Context, grant *lock.Grant) error {
			terms <- grant
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-finish:
				return errDone
			}
		}, session.TTL(time.Hour))
	})
	enginetest.Expire(t, <-source.opened) // as a candidate
	testkit.OK(t, rival.Unlock(ctx))
	testkit.Receive(t, "the first term", terms)

	cluster.Crash(leader)
	enginetest.Expire(t, <-source.opened) // as the leader
	second := testkit.Receive(t, "the second term", terms)
	testkit.Must(s[2].Store().Multi(ctx, tree.Delete(second.Path(), tree.AnyVersion)))(t)
	testkit.Receive(t, "the third term", terms)

	close(finish)
	lead.fails(t, errDone)
	wantQueue(t, s[2], "")
	wantEqual(t, "sessions", cluster.Engine((leader+2)%3).Status().Sessions, len(s))
}

func TestLeadKeepsLeadershipUntilCancelledWorkReturns(t *testing.T) {
	t.Parallel()
	type key struct{}
	ctx, eng, s := lone(t)
	ctx, cancel := context.WithCancel(context.WithValue(ctx, key{}, "passed on"))
	err := lock.Lead(ctx, eng, path, nil, func(ctx context.Context, grant *lock.Grant) error {
		wantEqual[any](t, "the context's value", ctx.Value(key{}), "passed on")
		cancel()
		wantEnded(ctx, t, context.Canceled)
		return errOf(eng.Multi(t.Context(), grant.Guard()))
	})
	testkit.OK(t, err)
	wantEmptyTree(t, s)
}
