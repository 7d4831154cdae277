package replication

import (
	"context"
	"slices"
	"sync"
	"time"

	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/internal/backoff"
)

// hurry spares a shard the election timeout when there is no point in it: at
// start, and when the leader's connection has closed. It winds this replica's
// clock forward a few times. That leads to a pre-vote, which cannot unseat a
// leader that a majority still hears.
func (r *replica) hurry() {
	if !r.running.Load() || r.route().open() || r.hurrying.Swap(true) {
		return
	}
	r.crew.Go(func() {
		defer r.hurrying.Store(false)
		pause := backoff.Backoff{First: 8 * time.Millisecond, Limit: 128 * time.Millisecond}
		if len(r.node.roster().voters()) == 1 {
			pause = backoff.Backoff{First: time.Millisecond, Limit: 4 * time.Millisecond} // no vote can split
		}
		term := r.lead.Load().term
		for start := time.Now(); time.Since(start) < electionTicks*tick; {
			if !pause.Wait(r.ctx, nil) || r.route().open() {
				return
			}
			// A new term means that an election is under way: give it a turn.
			if seen := r.lead.Load().term; seen != term {
				term = seen
				continue
			}
			self := uint64(r.node.ID())
			oneTick := pb.Message{Type: pb.LocalTick, ShardID: uint64(r.shard.ID), From: self, To: self}
			r.node.host.deliver(slices.Repeat([]pb.Message{oneTick}, 2*electionTicks-1)...)
		}
	})
}

// insist repeats a leader's order to take over. Dragonboat ignores it while the
// replica has entries to apply, which under load it nearly always has.
func (r *replica) insist(order pb.Message) {
	r.crew.Go(func() {
		for start := time.Now(); time.Since(start) < electionTicks*tick; {
			if !backoff.Sleep(r.ctx, time.Millisecond, nil) || r.lead.Load().term > order.Term {
				return
			}
			r.node.host.deliver(order)
		}
	})
}

// handOverTimeout is a little over the time after which Raft gives one up.
const handOverTimeout = (electionTicks + 2) * tick

// handOver asks the shard's leader to give way to heir, and waits a while for it.
func (r *replica) handOver(ctx context.Context, heir MemberID) {
	leader := r.lead.Load().leader
	request := pb.Message{
		Type: pb.LeaderTransfer, ShardID: uint64(r.shard.ID),
		From: uint64(r.node.ID()), To: uint64(leader), Hint: uint64(heir),
	}
	if r.leads() {
		r.node.host.deliver(request)
	} else {
		r.node.mesh.send(leader, []pb.Message{request})
	}
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	_ = r.node.await(ctx, func() bool {
		now := r.lead.Load().leader
		return now != 0 && now != leader
	})
}

// heir returns the voter, fit to lead, that has most of the log; 0 if there is none.
func (r *replica) heir() (heir MemberID) {
	for _, id := range r.node.fitVoters() {
		if id != r.node.ID() && (heir == 0 || r.match(id) > r.match(heir)) {
			heir = id
		}
	}
	return heir
}

// fitVoters returns the voters that are live, and not about to close.
func (n *Node) fitVoters() []MemberID {
	return slices.DeleteFunc(n.roster().voters(), func(id MemberID) bool {
		report, live := n.reportOf(id)
		return !live || report.leaving
	})
}

// resign hands over every shard that the member leads, so that its closing
// costs the others no election.
func (n *Node) resign() {
	if n.leaving.Swap(true) {
		return
	}
	n.mesh.reportNow()
	var handing sync.WaitGroup
	for _, r := range *n.replicas.Load() {
		if heir := r.heir(); heir != 0 && r.leads() {
			handing.Go(func() { r.handOver(n.ctx, heir) })
		}
	}
	handing.Wait()
}
