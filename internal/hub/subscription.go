package hub

import (
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
)

// Start is where a subscription begins.
type Start uint8

// The places to begin.
const (
	Now           Start = iota
	Initial             // now, after a listing of what exists
	AfterRevision       // Request.Revision, in a scope of one shard
	FromPositions       // Request.Positions
)

// A Request describes a subscription.
type Request struct {
	Scope     Scope
	Bound     Weight // of the backlog
	Start     Start
	Revision  tree.Revision
	Positions Positions
}

// A Delivery is a change, or the end of the initial listing.
type Delivery struct {
	Kind     znode.ChangeKind
	Node     tree.Node // the receiver's own
	Revision tree.Revision
	More     bool // the next delivery is of the same transaction
	Synced   bool // only Revision is set besides
}

// A Subscription is a queue of the changes to one scope. It is safe for
// concurrent use.
type Subscription struct {
	hub   *Hub
	scope Scope
	from  Positions // changes up to here are not wanted; they may be yet to come

	// ready holds a token whenever Take has something to return, and no longer
	// than that. It is closed when the subscription ends.
	ready chan struct{}

	// Guarded by hub.mu.
	topic *topic    // nil once it has ended
	slot  int       // in topic.subs
	last  Positions // once it has ended, where the feed stopped

	mu      sync.Mutex
	listing listing // comes before the backlog
	backlog backlog
	err     error // comes after it
}

// Subscribe starts a subscription, which the caller must close.
func (h *Hub) Subscribe(r Request) (*Subscription, error) {
	sub := &Subscription{hub: h, scope: r.Scope, ready: make(chan struct{}, 1), backlog: backlog{bound: r.Bound}}
	h.mu.Lock()
	defer h.mu.Unlock()
	err := h.closed
	if err == nil {
		err = h.start(sub, r)
	}
	if err != nil {
		return nil, err
	}
	h.index.add(sub)
	return sub, nil
}

func (h *Hub) start(sub *Subscription, r Request) (err error) {
	switch r.Start {
	case Now:
		return nil
	case Initial:
		sub.listing = listing{forest: h.Forest(), scope: r.Scope}
		sub.signal()
		return nil
	case AfterRevision:
		if sub.from, err = h.atRevision(r.Scope, r.Revision); err != nil {
			return err
		}
	case FromPositions:
		sub.from = r.Positions
	}
	return h.replay(sub)
}

// Scope returns what the subscription follows.
func (s *Subscription) Scope() Scope { return s.scope }

// Take returns the next delivery if there is one. Once a subscription has ended
// and has none left, it returns the cause.
func (s *Subscription) Take() (d Delivery, ok bool, err error) {
	var c znode.Change
	s.mu.Lock()
	switch {
	case s.listing.active():
		d, ok = s.listing.next(), true
	case !s.backlog.empty():
		c, d.More = s.backlog.pop()
		ok = true
	default:
		err = s.err
	}
	s.signal()
	s.mu.Unlock()

	if c.Record != nil { // copy the data where no writer waits for it
		d.Kind, d.Node, d.Revision = c.Kind, c.Record.Node(), c.Revision
	}
	return d, ok, err
}

// Ready returns a channel that yields when Take has a delivery or an error.
func (s *Subscription) Ready() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.signal() // in case the caller took the last token and nothing else
	return s.ready
}

// signal makes s.ready tell the truth. The caller holds s.mu.
func (s *Subscription) signal() {
	switch {
	case s.err != nil: // it is closed
	case s.listing.active() || !s.backlog.empty():
		select {
		case s.ready <- struct{}{}:
		default:
		}
	default:
		select {
		case <-s.ready:
		default:
		}
	}
}

// offer queues the wanted part of b. It reports false if there is no room.
func (s *Subscription) offer(b *batch) bool {
	m := bookmark{batch: b}
	if p := s.from.find(b.shard); p != nil {
		m.next = b.seek(*p)
	}
	if m.next == len(b.changes) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	queued := s.backlog.push(m)
	s.signal()
	return queued
}

// Positions returns how far the deliveries taken so far reach. There are none
// until the initial listing is over, since no history could supply its rest.
func (s *Subscription) Positions() Positions {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.positions()
}

// positions needs both locks.
func (s *Subscription) positions() Positions {
	if s.listing.active() {
		return nil
	}
	ps := s.fed()
	var rewound Positions
	for i := range s.backlog.queue.len {
		if m := s.backlog.queue.at(i); rewound.find(m.shard) == nil {
			rewound = append(rewound, m.position())
			ps = ps.set(m.position())
		}
	}
	return ps
}

// fed returns how far the subscription has been fed. It needs hub.mu.
func (s *Subscription) fed() Positions {
	if s.topic == nil {
		return slices.Clone(s.last)
	}
	ps := s.hub.present(s.scope)
	for i, p := range ps {
		if from := s.from.find(p.Shard); from != nil && from.Revision >= p.Revision {
			ps[i] = *from
		}
	}
	return ps
}

// Close ends the subscription at once: from now on Take returns cause.
func (s *Subscription) Close(cause error) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.hub.abort(s, cause)
}

// lag stops feeding s. Its reader gets what is queued, and then cause.
func (h *Hub) lag(s *Subscription, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h.end(s, s.fed(), cause)
}

// abort stops feeding s, and discards what is queued.
func (h *Hub) abort(s *Subscription, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h.end(s, s.positions(), cause)
	s.listing, s.backlog = listing{}, backlog{}
}

func (h *Hub) end(s *Subscription, last Positions, cause error) {
	if s.topic != nil {
		h.index.remove(s)
		close(s.ready)
	}
	s.last, s.err = last, cause
}
