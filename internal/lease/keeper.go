package lease

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/crew"
	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/tree"
)

// A Cluster commits a Keeper's commands. Each call lasts until it has succeeded
// or the member has stopped.
type Cluster interface {
	Open(ttl time.Duration) (tree.SessionID, error)
	Renew() error
	// End takes sessions out of the table, and their nodes out of the root shard.
	End(ids []tree.SessionID) error
	// Sweep returns once ended sessions' nodes are gone from every other shard.
	Sweep(ids []tree.SessionID) error
}

// trusted is the part of a TTL that a holder counts on. The rest allows for its
// clock running slow, and for its timer firing late.
const trusted = 7.0 / 8

// A Keeper renews a member's sessions, and ends them when it cannot.
type Keeper struct {
	table *Table

	// Set by Start.
	ctx     context.Context // the member's
	cluster Cluster
	member  string
	rate    float64 // of its clock
	crew    *crew.Crew

	renewals notify.Bell
	removals notify.Bell
	expired  atomic.Uint64

	mu      sync.Mutex
	leases  map[tree.SessionID]*Lease
	groups  byTTL[*Lease]
	renewed time.Time // when the last renewal that is known to have committed was first sent
	alarm   *time.Timer
	pending *removal
	refusal error // why there can be no new lease
}

// A removal is one command that takes ended sessions out of the table.
type removal struct {
	ids  []tree.SessionID
	done chan struct{}
	err  error
}

// NewKeeper returns a Keeper of sessions in table. It has none before Start.
func NewKeeper(table *Table) *Keeper {
	k := &Keeper{
		table: table, renewals: notify.NewBell(), removals: notify.NewBell(),
		leases: map[tree.SessionID]*Lease{}, groups: byTTL[*Lease]{}, pending: &removal{done: make(chan struct{})},
	}
	k.alarm = time.AfterFunc(forever, k.giveUp)
	return k
}

// Start puts the Keeper to work on workers, until ctx ends.
func (k *Keeper) Start(ctx context.Context, workers *crew.Crew, cluster Cluster, member string, rate float64) {
	k.ctx, k.crew, k.cluster, k.member, k.rate = ctx, workers, cluster, member, rate
	workers.Go(k.renew)
	workers.Go(k.remove)
}

// Open makes a session. If ctx ends first, any that it made is closed again.
func (k *Keeper) Open(ctx context.Context, settings Settings, store Store) (*Lease, error) {
	type outcome struct {
		lease *Lease
		err   error
	}
	opened := make(chan outcome)
	started := k.crew.Go(func() {
		l, err := k.open(settings.TTL, store)
		// One that took its whole TTL to commit is dead on arrival.
		for err == nil && l.ctx.Err() != nil && ctx.Err() == nil {
			l, err = k.open(settings.TTL, store)
		}
		select {
		case opened <- outcome{l, err}:
		case <-ctx.Done():
			if err == nil {
				_ = l.Close(ctx)
			}
		}
	})
	if !started {
		return nil, context.Cause(k.ctx)
	}
	select {
	case o := <-opened:
		return o.lease, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (k *Keeper) open(ttl time.Duration, store Store) (*Lease, error) {
	k.mu.Lock()
	refusal := k.refusal
	k.mu.Unlock()
	if refusal != nil {
		return nil, refusal
	}
	sent := time.Now()
	id, err := k.cluster.Open(ttl)
	if err != nil {
		return nil, context.Cause(k.ctx) // whatever became of it, it ends with the member
	}
	l := &Lease{keeper: k, id: id, ttl: ttl, store: store}
	l.ctx, l.cancel = context.WithCancelCause(k.ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.leases[id] = l
	k.groups.add(ttl, id, l)
	if k.refusal != nil {
		k.drop(l, k.refusal)
		return nil, k.refusal
	} else if !k.table.Alive(id) {
		k.drop(l, errReported)
	}
	k.noteRenewal(sent)
	k.renewals.Ring()
	return l, nil
}

func (k *Keeper) noteRenewal(sent time.Time) {
	if sent.After(k.renewed) {
		k.renewed = sent
	}
	k.checkDeadlines()
}

// until returns how long it is until the given share of a TTL has passed since
// the last renewal.
func (k *Keeper) until(ttl time.Duration, share float64) time.Duration {
	if ttl == forever {
		return forever
	}
	return time.Duration(float64(ttl)*share/k.rate) - time.Since(k.renewed)
}

// checkDeadlines ends the leases that the member can no longer vouch for, and
// sets the alarm for the next.
func (k *Keeper) checkDeadlines() {
	for ttl, group := range k.groups {
		if k.until(ttl, trusted) <= 0 {
			k.expired.Add(uint64(len(group)))
			for _, l := range group {
				k.drop(l, errUnheard)
			}
		}
	}
	if k.ctx.Err() == nil {
		k.alarm.Reset(k.until(k.groups.shortest(), trusted))
	}
}

func (k *Keeper) giveUp() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.checkDeadlines()
}

func (k *Keeper) renew() {
	defer k.alarm.Stop()
	// The first, with no session to keep, ends those of the member's last run.
	for due := time.Duration(0); k.ctx.Err() == nil; {
		sent := time.Now()
		if due > 0 {
			backoff.Sleep(k.ctx, due, k.renewals)
		} else if k.cluster.Renew() != nil {
			return
		}
		k.mu.Lock()
		if due <= 0 {
			k.noteRenewal(sent)
		}
		due = k.until(k.groups.shortest(), 1.0/4)
		k.mu.Unlock()
	}
}

// drop ends a lease here, for good, and queues its removal from the table: the
// renewals of the member's other sessions would keep it there.
func (k *Keeper) drop(l *Lease, cause error) {
	if l.removal != nil {
		return
	}
	l.cancel(cause)
	delete(k.leases, l.id)
	k.groups.remove(l.ttl, l.id)
	l.removal = k.pending
	k.pending.ids = append(k.pending.ids, l.id)
	k.removals.Ring()
}

func (k *Keeper) remove() {
	for {
		select {
		case <-k.removals:
		case <-k.ctx.Done():
			return
		}
		k.mu.Lock()
		next := k.pending
		k.pending = &removal{done: make(chan struct{})}
		k.mu.Unlock()
		if len(next.ids) > 0 {
			next.err = k.cluster.End(next.ids)
		}
		// Apart, so that a mount that is out of reach keeps no later session alive.
		if len(next.ids) == 0 || next.err != nil || !k.crew.Go(func() { k.sweep(next) }) {
			close(next.done)
		}
	}
}

func (k *Keeper) sweep(r *removal) {
	r.err = k.cluster.Sweep(r.ids)
	close(r.done)
}

func (k *Keeper) await(ctx context.Context, r *removal) error {
	select {
	case <-r.done:
	case <-ctx.Done():
	case <-k.ctx.Done():
	}
	select {
	case <-r.done:
		return r.err
	default:
	}
	if k.ctx.Err() != nil {
		return context.Cause(k.ctx)
	}
	return fmt.Errorf("the session has ended here, and its nodes will go in the background: %w", ctx.Err())
}

// Ended tells the Keeper that a session has left the table.
func (k *Keeper) Ended(id tree.SessionID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.dropIfEnded(k.leases[id])
}

// Reloaded tells the Keeper that any session may have.
func (k *Keeper) Reloaded() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, l := range k.leases {
		k.dropIfEnded(l)
	}
}

func (k *Keeper) dropIfEnded(l *Lease) {
	if l != nil && !k.table.Alive(l.id) {
		k.expired.Add(1)
		k.drop(l, errReported)
	}
}

// Expired counts the member's sessions that ended without being closed.
func (k *Keeper) Expired() uint64 { return k.expired.Load() }

// Close ends every lease with cause, refuses new ones, and waits until all that
// have ended are out of the table.
func (k *Keeper) Close(ctx context.Context, cause error) error {
	k.mu.Lock()
	k.refusal = cause
	k.mu.Unlock()
	return k.endAll(ctx, cause)
}

func (k *Keeper) endAll(ctx context.Context, cause error) error {
	k.mu.Lock()
	for _, l := range k.leases {
		k.drop(l, cause)
	}
	last := k.pending
	k.mu.Unlock()
	k.removals.Ring()
	return k.await(ctx, last)
}
