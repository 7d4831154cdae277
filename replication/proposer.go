package replication

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/lni/dragonboat/v4"
	"golang.org/x/sync/semaphore"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/internal/outcome"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// entrySize is where a batch stops taking commands.
	entrySize = 128 << 10
	// maxFlying is how many of a member's entries a shard may have unanswered.
	maxFlying = 2
	// queueSize bounds the commands that a member holds for a shard, each counted
	// with commandOverhead. Past it, callers wait.
	queueSize       = 32 << 20
	commandOverhead = 256
)

// A proposer packs the commands that wait into numbered entries, with no timer:
// a batch is whatever came while the ones before it were in flight.
type proposer struct {
	replica *replica
	room    *semaphore.Weighted
	work    notify.Bell

	mu       sync.Mutex
	waiting  []*batch // open to commands and withdrawals
	flying   []*batch // proposed, by rising counter
	counter  uint64
	received uint64 // the counter of the last entry answered
	expected int    // how many of the callers that woke have not come back
	spare    []byte // a launched batch's buffer, for the next
	stopped  bool
}

type proposal struct {
	kind    commandKind
	command []byte
	urgent  bool
}

type batch struct {
	commands []byte
	count    int // of commands
	callers  int // who still wait
	weight   int64
	urgent   bool

	counter uint64 // 0 while it waits
	entry   []byte
	request *dragonboat.RequestState // of the last proposal

	done    chan struct{}
	results [][]byte
	err     error
}

func (b *batch) finished() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

func newProposer(r *replica) *proposer {
	return &proposer{replica: r, room: semaphore.NewWeighted(queueSize), work: notify.NewBell()}
}

func (p *proposer) propose(ctx context.Context, call proposal) ([]byte, error) {
	if p.replica.ctx.Err() != nil {
		return nil, p.replica.err()
	}
	var weight int64
	if !call.urgent {
		weight = min(int64(len(call.command))+commandOverhead, queueSize)
	}
	if ctx.Err() != nil || weight > 0 && p.room.Acquire(ctx, weight) != nil {
		return nil, ctx.Err()
	}

	p.mu.Lock()
	if p.stopped {
		p.mu.Unlock()
		p.room.Release(weight)
		return nil, p.replica.err()
	}
	b := p.batchFor(call)
	offset, position := len(b.commands), b.count
	b.commands = appendCommand(b.commands, call.kind, call.command)
	b.count, b.callers, b.weight = b.count+1, b.callers+1, b.weight+weight
	p.expected--
	p.mu.Unlock()
	if position == 0 {
		p.work.Ring()
	}

	select {
	case <-b.done:
	case <-ctx.Done():
		if p.withdraw(b, offset) {
			return nil, ctx.Err()
		} else if !b.finished() { // select may choose either when both are ready
			return nil, outcome.Unknown(ctx.Err())
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	return b.results[position], nil
}

// batchFor returns the waiting batch that a call joins. Urgent ones go in front.
func (p *proposer) batchFor(call proposal) *batch {
	at := len(p.waiting)
	if call.urgent {
		if at = slices.IndexFunc(p.waiting, func(b *batch) bool { return !b.urgent }); at < 0 {
			at = len(p.waiting)
		}
	}
	if at > 0 {
		// An ordinary call may ride with urgent ones, when there is no queue.
		if b := p.waiting[at-1]; len(b.commands)+len(call.command) <= entrySize {
			return b
		}
	}
	b := &batch{commands: p.spare, urgent: call.urgent, done: make(chan struct{})}
	p.spare = nil
	p.waiting = slices.Insert(p.waiting, at, b)
	return b
}

// withdraw takes back the command at offset, if it has not been proposed.
func (p *proposer) withdraw(b *batch, offset int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.counter != 0 {
		return false
	}
	b.commands[offset] = byte(withdrawnCommand)
	if b.callers--; b.callers == 0 && !p.stopped {
		p.waiting = slices.DeleteFunc(p.waiting, func(other *batch) bool { return other == b })
		p.room.Release(b.weight)
	}
	return true
}

// run proposes batches, and proposes them again when the route to the leader
// changes or nothing has come back for a while: a proposal that is forwarded can
// vanish without a word.
func (p *proposer) run() {
	defer p.abandon()
	var (
		used     route
		pause    = backoff.Backoff{First: 200 * time.Millisecond, Limit: time.Second}
		overdue  = time.NewTimer(0)
		timed    uint64 // the entry that overdue is set for
		toSend   []*batch
		timedOut bool
	)
	defer overdue.Stop()
	for {
		changed := p.replica.node.changed.Next()
		if current := p.replica.route(); current.open() {
			var fresh int
			toSend, fresh = p.launch(toSend[:0])
			for i, b := range toSend {
				if i >= len(toSend)-fresh || current != used || timedOut && !p.safelyInLog(b) {
					b.request = p.replica.node.host.propose(p.replica, b.entry)
				}
			}
			if len(toSend) > 0 && (timed != toSend[0].counter || current != used || timedOut) {
				if !timedOut {
					pause.Reset()
				}
				timed = toSend[0].counter
				overdue.Reset(pause.Next())
			}
			used = current
			clear(toSend)
		} else {
			used = route{}
		}
		timedOut = false
		select {
		case <-p.work:
			p.gather()
		case <-changed:
		case <-overdue.C:
			timedOut = true
		case <-p.replica.ctx.Done():
			return
		}
	}
}

// gather lets callers that were just answered come back before the next batch
// leaves. Otherwise the first of them would get an entry, and an fsync, alone.
func (p *proposer) gather() {
	for seen := -1; ; runtime.Gosched() {
		p.mu.Lock()
		expected := p.expected
		if expected == seen || expected <= 0 {
			p.expected = 0
		}
		p.mu.Unlock()
		if expected == seen || expected <= 0 {
			return
		}
		seen = expected
	}
}

// safelyInLog reports whether a leader has taken its own batch and is merely
// slow, so that a copy would only add to its load.
func (p *proposer) safelyInLog(b *batch) bool {
	return p.replica.leads() && b.request != nil && len(b.request.AppliedC()) == 0
}

// launch numbers as many waiting batches as may fly. It appends all that are
// flying to dst, and returns how many of them, at the end, are new.
func (p *proposer) launch(dst []*batch) (_ []*batch, fresh int) {
	n := p.replica.node
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; p.mayLaunch(); fresh++ {
		b := p.waiting[0]
		p.waiting = slices.Delete(p.waiting, 0, 1)
		p.counter++
		b.counter = p.counter
		b.entry = entry{
			member: n.ID(), run: n.run, counter: b.counter, received: p.received,
			time: n.config.Sandbox.Now().UnixNano(), commands: b.commands,
		}.encode()
		if cap(b.commands) <= entrySize {
			p.spare = b.commands[:0]
		}
		b.commands = nil
		p.flying = append(p.flying, b)
	}
	return append(dst, p.flying...), fresh
}

// mayLaunch lets a batch follow one in flight only if waiting would gain it
// nothing: an entry costs every member an fsync and several messages.
func (p *proposer) mayLaunch() bool {
	if len(p.waiting) == 0 || len(p.flying) == maxFlying {
		return false
	}
	return len(p.flying) == 0 || len(p.waiting) > 1 || p.waiting[0].urgent
}

// answer wakes the callers whose entries the member's account shows as applied.
func (p *proposer) answer(own account) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.flying) > 0 {
		b := p.flying[0]
		encoded, applied := own.resultsOf(b.counter)
		if !applied {
			return
		}
		p.flying = slices.Delete(p.flying, 0, 1)
		p.received, p.expected = b.counter, b.count
		b.results = make([][]byte, b.count)
		results := wire.NewReader(encoded)
		for i := range b.results {
			b.results[i] = results.Bytes()
		}
		if len(p.waiting)+len(p.flying) > 0 {
			p.work.Ring()
		}
		p.finish(b, nil)
	}
}

// abandon fails every call, once the replica has stopped.
func (p *proposer) abandon() {
	proposed := p.replica.err()
	if !errors.Is(proposed, ErrNoShard) || !p.replica.machine.sealed() {
		proposed = outcome.Unknown(proposed)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.flying {
		p.finish(b, proposed)
	}
	for _, b := range p.waiting {
		p.finish(b, p.replica.err())
	}
	p.flying, p.waiting, p.stopped = nil, nil, true
}

func (p *proposer) finish(b *batch, err error) {
	p.room.Release(b.weight)
	b.err = err
	close(b.done)
}
