package hub

import (
	"sort"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
)

// Weight measures a backlog, or bounds one.
type Weight struct{ Events, Bytes int }

func (w Weight) plus(v Weight) Weight  { return Weight{w.Events + v.Events, w.Bytes + v.Bytes} }
func (w Weight) minus(v Weight) Weight { return Weight{w.Events - v.Events, w.Bytes - v.Bytes} }
func (w Weight) exceeds(v Weight) bool { return w.Events > v.Events || w.Bytes > v.Bytes }

// A batch is what one scope sees of some whole transactions of one shard. It is
// immutable once it is queued, and shared by the scope's subscriptions.
type batch struct {
	shard   uint64
	changes []znode.Change
	weight  Weight
}

// firstAbove returns the index of the first change above rev.
func (b *batch) firstAbove(rev tree.Revision) int {
	return sort.Search(len(b.changes), func(i int) bool { return b.changes[i].Revision > rev })
}

// seek returns the index of the first change past p.
func (b *batch) seek(p Position) int {
	next := max(p.Revision, p.Revision+1) // which must not wrap round
	return min(b.firstAbove(p.Revision)+p.Taken, b.firstAbove(next))
}

// A bookmark is one reader's place in a batch.
type bookmark struct {
	*batch
	next int // below len(changes)
}

// position is the inverse of seek.
func (m bookmark) position() Position {
	before := m.changes[m.next].Revision - 1
	return Position{Shard: m.shard, Revision: before, Taken: m.next - m.firstAbove(before)}
}

// A backlog is the changes that a subscription has yet to take.
//
// Its bound spares one batch, the heaviest. Otherwise a single transaction, such
// as the end of a session with a million ephemerals, would lag every reader.
type backlog struct {
	bound  Weight
	queue  ring[bookmark]
	weight Weight // of the queue, spared included
	spared *batch // nil, or in the queue
}

// push queues m, unless that would exceed the bound.
func (l *backlog) push(m bookmark) bool {
	spared := l.spared
	if spared == nil || m.weight.Bytes >= spared.weight.Bytes {
		spared = m.batch
	}
	weight := l.weight.plus(m.weight)
	if weight.minus(spared.weight).exceeds(l.bound) {
		return false
	}
	l.queue.push(m)
	l.weight, l.spared = weight, spared
	return true
}

// pop takes the next change, and reports whether its transaction goes on.
func (l *backlog) pop() (c znode.Change, more bool) {
	m := l.queue.at(0)
	c = m.changes[m.next]
	if m.next++; m.next < len(m.changes) {
		return c, m.changes[m.next].Revision == c.Revision
	}
	l.weight = l.weight.minus(m.weight)
	if l.spared == m.batch {
		l.spared = nil
	}
	l.queue.pop()
	return c, false
}

func (l *backlog) empty() bool { return l.queue.len == 0 }
