// Package lease decides how long sessions live.
//
// The [Table] is the cluster's replicated record. One renewal by a member keeps
// all its sessions. The leader ends a session a TTL after it applied the last
// renewal; the holder's [Keeper] gives up a little less than a TTL after it sent
// that renewal, and so always first. Only monotonic clocks are read, each on its
// own member.
package lease

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/tree"
)

// A Session is an entry in the Table.
type Session struct {
	ID     tree.SessionID
	Member uint64
	TTL    time.Duration
}

// A Table holds the live sessions. The root shard's commands change it, the same
// way on every member; any goroutine may read it.
type Table struct {
	mu sync.RWMutex
	contents
}

type contents struct {
	lastID      tree.SessionID
	lastRenewal uint64
	sessions    map[tree.SessionID]Session
	holders     map[uint64]*holder // the members that have sessions
	unsaved     map[tree.SessionID]struct{}
}

type holder struct {
	boot     uint64
	renewal  uint64
	sessions byTTL[struct{}]
	heard    time.Time // when this member applied the renewal; not replicated
}

// byTTL groups sessions that share a deadline, so that timing them does not
// cost by their number.
type byTTL[V any] map[time.Duration]map[tree.SessionID]V

func (g byTTL[V]) add(ttl time.Duration, id tree.SessionID, value V) {
	if g[ttl] == nil {
		g[ttl] = map[tree.SessionID]V{}
	}
	g[ttl][id] = value
}

func (g byTTL[V]) remove(ttl time.Duration, id tree.SessionID) {
	if delete(g[ttl], id); len(g[ttl]) == 0 {
		delete(g, ttl)
	}
}

func (g byTTL[V]) shortest() time.Duration {
	shortest := forever
	for ttl := range g {
		shortest = min(shortest, ttl)
	}
	return shortest
}

// upTo returns the sessions whose TTL is at most limit, in order.
func (g byTTL[V]) upTo(limit time.Duration) []tree.SessionID {
	var ids []tree.SessionID
	for ttl, group := range g {
		if ttl <= limit {
			ids = slices.AppendSeq(ids, maps.Keys(group))
		}
	}
	slices.Sort(ids)
	return ids
}

const forever = time.Duration(1<<63 - 1)

// NewTable returns an empty Table.
func NewTable() *Table { return &Table{contents: emptyContents()} }

func emptyContents() contents {
	return contents{
		sessions: map[tree.SessionID]Session{}, holders: map[uint64]*holder{}, unsaved: map[tree.SessionID]struct{}{},
	}
}

// Open adds a session, which also counts as a renewal.
func (t *Table) Open(member, boot uint64, ttl time.Duration) tree.SessionID {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holders[member] == nil {
		t.holders[member] = &holder{boot: boot, sessions: byTTL[struct{}]{}}
	}
	t.lastID++
	t.add(Session{ID: t.lastID, Member: member, TTL: ttl})
	t.unsaved[t.lastID] = struct{}{}
	t.renew(member)
	return t.lastID
}

func (c *contents) add(s Session) {
	c.sessions[s.ID] = s
	c.holders[s.Member].sessions.add(s.TTL, s.ID, struct{}{})
}

// Renew notes that a member was heard.
func (t *Table) Renew(member uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renew(member)
}

func (t *Table) renew(member uint64) {
	if h := t.holders[member]; h != nil {
		t.lastRenewal++
		h.renewal, h.heard = t.lastRenewal, time.Now()
	}
}

// End removes a session, if it is there.
func (t *Table) End(id tree.SessionID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, alive := t.sessions[id]
	if !alive {
		return
	}
	delete(t.sessions, id)
	t.unsaved[id] = struct{}{}
	h := t.holders[s.Member]
	if h.sessions.remove(s.TTL, id); len(h.sessions) == 0 {
		delete(t.holders, s.Member)
	}
}

// RaiseIDs makes every later session's id greater than floor.
func (t *Table) RaiseIDs(floor tree.SessionID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastID = max(t.lastID, floor)
}

// Session returns a session, if it is in the table.
func (t *Table) Session(id tree.SessionID) (_ Session, alive bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s, alive := t.sessions[id]
	return s, alive
}

// Alive reports whether a session is in the table.
func (t *Table) Alive(id tree.SessionID) bool {
	_, alive := t.Session(id)
	return alive
}

// Ended tells a session that is gone from one too new to be in this copy.
func (t *Table) Ended(id tree.SessionID) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	_, alive := t.sessions[id]
	return !alive && id <= t.lastID
}

// Len counts the sessions.
func (t *Table) Len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.sessions)
}

// Sessions returns them all, in order.
func (t *Table) Sessions() []Session {
	t.mu.RLock()
	sessions := slices.AppendSeq(make([]Session, 0, len(t.sessions)), maps.Values(t.sessions))
	t.mu.RUnlock()
	slices.SortFunc(sessions, func(a, b Session) int { return cmp.Compare(a.ID, b.ID) })
	return sessions
}

// Superseded returns the sessions of a member's runs before boot.
func (t *Table) Superseded(member, boot uint64) []tree.SessionID {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if h := t.holders[member]; h != nil && h.boot < boot {
		return h.sessions.upTo(forever)
	}
	return nil
}
