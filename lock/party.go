package lock

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// A party is the contenders of one kind that reach a path through one store,
// whatever their sessions. They share work that would be quadratic if each did it
// alone. Who is admitted is still decided by the tree.
type party struct {
	mu      sync.Mutex
	run     run
	tally   tally
	waiters []*contender // for permits, in order of arrival in the queue
}

// A run is a stretch of the queue that has only the party's kind. That stays true,
// since entries join at the back. Its ends are revisions, which do not recur.
type run struct {
	first, last tree.Revision
	start       uint64 // the number of the first
}

func (r run) includes(node tree.Node) bool {
	return r.first <= node.Created && node.Created <= r.last && r.start <= node.Number
}

type partyKey struct {
	store session.Store
	path  string
	kind  kind
}

// parties maps a partyKey to a weak.Pointer[party]. A party lasts as long as any
// of its contenders or their grants, even if they are never released.
var parties sync.Map

func partyOf(key partyKey) *party {
	for {
		known, ok := parties.Load(key)
		if ok {
			if p := known.(weak.Pointer[party]).Value(); p != nil {
				return p
			}
			parties.CompareAndDelete(key, known)
		}
		p := new(party)
		ref := weak.Make(p)
		if _, raced := parties.LoadOrStore(key, ref); !raced {
			runtime.AddCleanup(p, func(key partyKey) { parties.CompareAndDelete(key, ref) }, key)
			return p
		}
	}
}

// skipRun returns the number at which the run that includes an entry starts. It
// walks only the part that the party has not walked before.
func (p *party) skipRun(view tree.View, c *contender, node tree.Node) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	walked := run{last: node.Created}
	for k, found := c.kind, true; found && k == c.kind; node, k, found = c.before(view, walked.start) {
		if known := p.run; known.includes(node) {
			walked = run{known.first, max(walked.last, known.last), known.start}
		} else {
			walked.first, walked.start = node.Created, node.Number
		}
	}
	p.run = walked
	return walked.start
}

func (p *party) hasRoom(c *contender) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tally.hasRoom(c)
}

// place needs p.mu.
func (p *party) place(c *contender) int {
	i, _ := slices.BinarySearchFunc(p.waiters, c, func(a, b *contender) int { return cmp.Compare(a.joined, b.joined) })
	return i
}

func (p *party) enlist(c *contender) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiters = slices.Insert(p.waiters, p.place(c), c)
}

func (p *party) isFirst(c *contender) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiters[0] == c
}

// withdraw takes a waiter off the list and, if it was the first, wakes the next.
func (p *party) withdraw(c *contender) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := p.place(c); i > 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
		return
	}
	p.waiters[0] = nil
	if p.waiters = p.waiters[1:]; len(p.waiters) > 0 {
		select {
		case p.waiters[0].bell <- struct{}{}:
		default:
		}
	}
}
