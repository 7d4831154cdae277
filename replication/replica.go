package replication

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/crew"
	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/replication/internal/store"
)

// A replica is this member's part in one shard.
type replica struct {
	node  *Node
	shard Shard
	disk  *store.Shard

	ctx  context.Context // ends when the member stops or the shard is dropped
	stop context.CancelCauseFunc
	crew crew.Crew

	machine  *stateMachine
	proposer *proposer
	barrier  *barrier

	running   atomic.Bool
	lead      atomic.Pointer[leadership]
	hurrying  atomic.Bool
	grown     notify.Bell // the log has
	offer     atomic.Pointer[store.Frozen]
	receiving atomic.Uint64 // bytes so far of a snapshot on its way in

	mu      sync.Mutex
	matched map[MemberID]confirmation
}

// A confirmation is how far a peer has this replica's log. It has its own term,
// since it can arrive before the news that this replica leads.
type confirmation struct{ term, index uint64 }

type leadership struct {
	leader MemberID // 0 if there is none
	term   uint64
}

// newReplica loads what the disk has of a shard. A failure stops the member.
func newReplica(n *Node, shard Shard) *replica {
	r := &replica{
		node: n, shard: shard, disk: n.store.Shard(uint64(shard.ID)),
		grown: notify.NewBell(), matched: map[MemberID]confirmation{},
	}
	r.ctx, r.stop = context.WithCancelCause(n.ctx)
	r.lead.Store(&leadership{})
	r.proposer, r.barrier = newProposer(r), newBarrier(r)
	r.machine = &stateMachine{replica: r, state: newState(n.config.NewMachine(shard))}
	r.machine.load()
	r.crew.Go(r.proposer.run)
	r.crew.Go(r.barrier.run)
	return r
}

// start joins the shard's Raft group, once.
func (r *replica) start() error {
	if r.running.Load() {
		return nil
	}
	shard, _ := r.node.directory().shard(r.shard.ID)
	founder := slices.Contains(shard.Founders, r.node.ID())
	if founder && r.disk.StateIndex() == 0 {
		if err := seed(r.disk, shard.Founders, func(recordSink) error { return nil }); err != nil {
			return err
		}
		r.machine.load()
	}
	if err := r.node.host.startReplica(r, founder); err != nil {
		return err
	}
	r.running.Store(true)
	r.crew.Go(r.compact)
	r.crew.Go(func() { _ = r.barrier.wait(r.ctx) }) // Status reports when this is through
	r.hurry()
	return nil
}

// A recordSink takes a record; a nil value is a deletion.
type recordSink = func(k, value []byte)

// seed gives a shard its first state and voters.
func seed(shard *store.Shard, founders []MemberID, fill func(recordSink) error) error {
	if err := shard.Stage(store.SeedIndex, fill); err != nil {
		return err
	}
	voters := map[uint64]string{}
	for _, id := range founders {
		voters[uint64(id)] = target(id)
	}
	shard.Seed(voters)
	return nil
}

// drop ends a replica whose shard is gone.
func (r *replica) drop() {
	r.stop(ErrNoShard)
	r.retire()
	if r.running.Load() {
		r.node.host.stopReplica(r)
	}
	r.machine.state.machine.Drop()
}

// retire waits for the goroutines of a replica that has been stopped.
func (r *replica) retire() {
	r.crew.Disband()
	r.setOffer(nil)
}

func (r *replica) err() error { return context.Cause(r.ctx) }

func (r *replica) leads() bool {
	leader := r.lead.Load().leader
	return leader != 0 && leader == r.node.ID()
}

// A route is the way to a shard's leader. What was sent by one route may have
// been lost by the time that there is another. The zero route leads nowhere.
type route struct {
	leadership
	connection uint64
}

func (r *replica) route() route {
	lead := *r.lead.Load()
	if lead.leader == 0 || lead.leader == r.node.ID() {
		return route{leadership: lead}
	}
	// An observer never times its leader out, so the link must do that.
	if connection := r.node.mesh.connection(lead.leader); connection != 0 {
		return route{lead, connection}
	}
	return route{}
}

func (r route) open() bool { return r.leader != 0 }

func (r *replica) setLeadership(lead leadership) {
	r.mu.Lock()
	maps.DeleteFunc(r.matched, func(_ MemberID, c confirmation) bool { return c.term < lead.term })
	r.mu.Unlock()
	r.lead.Store(&lead)
	r.node.changed.Notify()
	r.node.mesh.reportNow()
}

// leader returns the shard's leader if it is in reach; otherwise 0. One that has
// stepped down says so only in its reports.
func (r *replica) leader() MemberID {
	leader := r.route().leader
	if session := r.node.mesh.session(leader); r.ctx.Err() != nil ||
		session != nil && slices.Contains(session.report.Load().leaderless, r.shard.ID) {
		return 0
	}
	return leader
}

func (r *replica) noteMatch(peer MemberID, c confirmation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.matched[peer]; c.term > last.term || c.term == last.term && c.index > last.index {
		r.matched[peer] = c
	}
}

func (r *replica) match(peer MemberID) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.matched[peer].index
}
