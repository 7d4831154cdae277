package faulttest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// A holding is one grant of a lock.
type holding struct {
	path   string
	member string
	shared bool
	grant  *lock.Grant
	since  int64
}

func (h *holding) String() string {
	return fmt.Sprintf("%s's grant of %s (token %d, shared %v)", h.member, h.path, h.grant.Token(), h.shared)
}

func (h *holding) live() bool { return h.grant.Context().Err() == nil }

func (h *holding) excludes(other *holding) bool {
	return h != other && h.path == other.path && (!h.shared || !other.shared)
}

// useLock takes an area's lock, writes under its guard, and releases it. Then it
// may write again, as a holder would that has not noticed.
func (c *caller) useLock(term context.Context, s *session.Session) {
	a := pick(c.rand, c.openAreas()...)
	patience, giveUp := c.impatiently()
	defer giveUp()
	held := c.acquire(patience, s, a.lock())
	if held == nil {
		return
	}
	// A member that is cut off sticks here, still holding, until its session ends.
	for range 2 {
		backoff.Sleep(term, between(c.rand, 0, 20), nil)
		c.write(term, &call{area: a, sets: []int{0}, guard: held})
	}
	lost := !held.live()
	if c.release(held); lost || c.rand.IntN(4) == 0 {
		late, cancel := context.WithTimeout(c.working, 2*time.Second)
		defer cancel()
		c.write(late, &call{area: a, sets: []int{0}, guard: held})
	}
}

// holdOffice keeps a lock for as long as it can, as a leader does, so that a fault
// finds a holder and its rival in place.
func (c *caller) holdOffice(term context.Context, s *session.Session) {
	if held := c.acquire(term, s, pick(c.rand, c.areas[:lastingAreas]...).office()); held != nil {
		<-term.Done()
		c.release(held)
	}
}

// useFickleLock leaves the path empty most of the time, so that it can be remounted.
func (c *caller) useFickleLock(term context.Context, s *session.Session) {
	if !backoff.Sleep(term, between(c.rand, 0, 200), nil) {
		return
	}
	patience, giveUp := c.impatiently()
	defer giveUp()
	if held := c.acquire(patience, s, fickleLock); held != nil {
		backoff.Sleep(term, between(c.rand, 0, 10), nil)
		c.release(held)
	}
}

// acquire returns nil if it gets no grant.
func (c *caller) acquire(ctx context.Context, s *session.Session, path string) *holding {
	held, rw := &holding{path: path, member: c.member, shared: c.rand.IntN(4) == 0}, lock.NewRWMutex(s, path)
	take := pick(c.rand, rw.Lock, rw.TryLock, lock.NewMutex(s, path).Lock, lock.NewMutex(s, path).Lock)
	if held.shared {
		take = rw.RLock
	}
	var err error
	if held.grant, err = take(ctx); err != nil {
		c.expect("Lock", err, lock.ErrHeld, lock.ErrLost, session.ErrExpired)
		return nil
	}
	return c.hold(held)
}

func (c *caller) hold(held *holding) *holding {
	held.since = c.now()
	c.tally.add("grants")
	c.checkGrant(held, c.grants.add(held))
	return held
}

func (c *caller) release(held *holding) {
	if !held.live() {
		c.tally.add("grants lost")
	}
	ctx, cancel := c.impatiently()
	defer cancel()
	c.expect("Unlock", held.grant.Unlock(ctx), session.ErrExpired, lock.ErrLost)
}

// checkGrant compares a grant with those that came before. A context never comes
// back to life, so two that are seen live in turn were live together.
func (c *caller) checkGrant(held *holding, earlier []*holding) {
	for _, other := range earlier {
		switch {
		case !held.excludes(other):
		case other.live() && held.live():
			c.violatedUnlessPaused(exclusive, "%v and %v are both live", other, held)
		case other.grant.Token() == held.grant.Token():
			c.violated(tokensRise, "%v has the token of %v", held, other)
		case other.grant.Token() > held.grant.Token() && held.live():
			c.violatedUnlessPaused(tokensRise, "%v is live after %v", held, other)
		}
	}
}

// checkGuardedWrites finds any that committed once a later rival had been granted.
func (tr *trial) checkGuardedWrites(h *history) {
	var latest *holding // of those that have written
	for _, e := range h.entries {
		guard := e.write.guard
		if guard == nil {
			continue
		}
		for _, rival := range tr.grants.all() {
			if rival.supersedes(guard) && (rival.since < e.write.start || rival == latest) {
				tr.violated(fenced, "%v committed under %v, after %v", e.write, guard, rival)
			}
		}
		if latest == nil || guard.grant.Token() > latest.grant.Token() {
			latest = guard
		}
	}
	for _, c := range h.calls {
		if errors.Is(c.err, tree.ErrFenced) {
			tr.tally.add("guarded writes fenced")
		}
	}
}

func (h *holding) supersedes(other *holding) bool {
	return h.excludes(other) && h.grant.Token() > other.grant.Token()
}
