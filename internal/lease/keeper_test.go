package lease_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/crew"
	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

const ttl = 8 * time.Second

// A cluster applies each command at once, and may be slow to say so.
type cluster struct {
	*lease.Keeper
	t        *testing.T
	table    *lease.Table
	delay    atomic.Int64
	renewals atomic.Int64
}

func onCluster(t *testing.T, test func(t *testing.T, c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, table: lease.NewTable()}
		c.Keeper = lease.NewKeeper(c.table)
		var workers crew.Crew
		t.Cleanup(workers.Disband)
		c.Start(t.Context(), &workers, commands{c}, "member", 1)
		synctest.Wait()
		test(t, c)
	})
}

func (c *cluster) open(ttl time.Duration) *lease.Lease {
	return testkit.Must(c.Open(c.t.Context(), lease.Settings{TTL: ttl}, nil))(c.t)
}

type commands struct{ *cluster }

func (c commands) answer() error {
	backoff.Sleep(c.t.Context(), time.Duration(c.delay.Load()), nil)
	return c.t.Context().Err()
}

func (c commands) Open(ttl time.Duration) (tree.SessionID, error) {
	return c.table.Open(member, boot, ttl), c.answer()
}

func (c commands) Renew() error {
	c.renewals.Add(1)
	c.table.Renew(member)
	return c.answer()
}

func (c commands) End(ids []tree.SessionID) error {
	for _, id := range ids {
		c.table.End(id)
	}
	return c.answer()
}

func (commands) Sweep([]tree.SessionID) error { return nil }

func TestOneRenewalKeepsAllSessionsAndNoneIsSentWithoutAny(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.renewals.Store(0)
		for range 100 {
			c.open(time.Hour)
		}
		shortest := c.open(ttl)
		time.Sleep(10*ttl + 1)
		equal(t, c.renewals.Load(), 40)
		testkit.OK(t, shortest.Context().Err())

		testkit.OK(t, c.Close(t.Context(), session.ErrClosed))
		equal(t, c.table.Len(), 0)
		time.Sleep(ttl) // one may have been due already
		c.renewals.Store(0)
		time.Sleep(24 * time.Hour)
		equal(t, c.renewals.Load(), 0)
	})
}

func TestHolderCountsFromWhenItSentAndSoGivesUpFirst(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		patient := c.open(time.Hour)
		c.delay.Store(int64(ttl / 2))
		sent := time.Now()
		l := c.open(ttl)
		<-l.Context().Done()
		equal(t, time.Since(sent), ttl*7/8)
		equal(t, lapsed(c.table, 1), nil)
		testkit.Is(t, context.Cause(l.Context()), session.ErrExpired)

		// The renewal that then comes through revives nothing.
		time.Sleep(ttl)
		equal(t, c.table.Sessions(), []lease.Session{{ID: patient.ID(), Member: member, TTL: time.Hour}})
		equal(t, c.Expired(), 1)
	})
}

func TestSessionThatTookItsTTLToOpenIsReplaced(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.delay.Store(int64(ttl))
		time.AfterFunc(time.Second, func() { c.delay.Store(0) })
		l := c.open(ttl)
		time.Sleep(ttl)
		testkit.OK(t, l.Context().Err())
		equal(t, c.table.Sessions(), []lease.Session{{ID: 2, Member: member, TTL: ttl}})
	})
}

func TestHolderEndsWhatASnapshotNoLongerHas(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		gone, kept := c.open(ttl), c.open(ttl)
		c.table.End(gone.ID())
		c.Reloaded()
		testkit.Is(t, context.Cause(gone.Context()), session.ErrExpired)
		testkit.OK(t, kept.Context().Err())
	})
}

func TestClosedKeeperLeavesNoSessionThatWasBeingOpened(t *testing.T) {
	onCluster(t, func(t *testing.T, c *cluster) {
		c.delay.Store(int64(time.Second))
		time.AfterFunc(time.Millisecond, func() { _ = c.Close(t.Context(), session.ErrClosed) })
		_, err := c.Open(t.Context(), lease.Settings{TTL: ttl}, nil)
		testkit.Is(t, err, session.ErrClosed)
		synctest.Wait()
		equal(t, c.table.Len(), 0)
	})
}
