package inspect

import (
	"fmt"
	"time"

	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/tree"
)

// How many locks a page of them has, and how much of each queue.
const (
	locksShown   = 50
	entriesShown = 5
)

type locksPage struct {
	Locks     []queue `json:"locks"`
	StoppedAt string  `json:"stoppedAt,omitempty"`
	Next      string  `json:"next,omitempty"`
}

type queue struct {
	Path    string  `json:"path"`
	Holders int     `json:"holders"`
	Waiters int     `json:"waiters"`
	Partial bool    `json:"partial,omitempty"` // it was too long to count
	Entries []entry `json:"entries"`
	Next    string  `json:"next,omitempty"`
}

type entry struct {
	Path    string         `json:"path"`
	Member  string         `json:"member"`
	Session tree.SessionID `json:"session"`
	Mode    string         `json:"mode"`
	Size    int            `json:"size,omitempty"`
	Token   uint64         `json:"token"`
	Joined  time.Time      `json:"joined"`
	Held    bool           `json:"held"`
}

func (h *handler) readLocks(q query) (locksPage, error) {
	view := h.source.View()
	if _, err := view.Get(q.Path); err != nil {
		return locksPage{}, err
	}
	nodes, err := walkAfter(view, q.Path, q.After)
	if err != nil {
		return locksPage{}, err
	}
	p := locksPage{Locks: []queue{}}
	var spent cost
	var last string
	for n := range nodes {
		if len(p.Locks) == locksShown || spent.reaches(searchLimit) {
			p.StoppedAt, p.Next = last, q.From(last)
			break
		}
		last = n.Path
		spent.add(costOf(n))
		if n.NumChildren > 0 {
			metered := &meteredView{View: view, limit: searchLimit}
			if found := queueOf(metered, query{View: queueView, Path: n.Path, JSON: q.JSON}, 0, entriesShown); len(found.Entries) > 0 {
				p.Locks = append(p.Locks, found)
			}
			spent.add(metered.spent)
		}
	}
	return p, nil
}

func (h *handler) readQueue(q query) (queue, error) {
	skip, err := q.afterNumber()
	if err != nil {
		return queue{}, err
	}
	view := h.source.View()
	if _, err := view.Get(q.Path); err != nil {
		return queue{}, err
	}
	return queueOf(&meteredView{View: view, limit: queueLimit}, q, skip, pageSize), nil
}

// queueOf counts the queue at q's path, and lists a stretch of it.
func queueOf(view *meteredView, q query, skip uint64, shown int) queue {
	found := queue{Path: q.Path, Entries: []entry{}}
	var place uint64
	for e := range lock.Queue(view, q.Path) {
		if e.Held {
			found.Holders++
		} else {
			found.Waiters++
		}
		if place++; place > skip && len(found.Entries) < shown {
			found.Entries = append(found.Entries, entry{
				Path: e.Path, Member: e.Member, Session: e.Session, Mode: e.Mode.String(),
				Size: e.Size, Token: e.Token, Joined: e.Joined, Held: e.Held,
			})
		}
	}
	if end := skip + uint64(shown); place > end {
		found.Next = q.From(fmt.Sprint(end))
	}
	found.Partial = view.cut
	return found
}

func isLock(view tree.View, n tree.Node) bool {
	for range lock.Queue(&meteredView{View: view, limit: glanceLimit}, n.Path) {
		return true
	}
	return false
}
