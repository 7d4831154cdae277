package replication

import (
	"context"
	"maps"
	"time"

	"github.com/lni/dragonboat/v4"

	"github.com/paddock/paddock/internal/backoff"
)

// A steward brings the shards that this member leads into line with the
// directory. It works from what it finds, not from what was last done, so a new
// leader finishes whatever the old one began.
type steward struct {
	node   *Node
	inLine map[ShardID]checked
	// promising is the commit index that each candidate must reach to be promoted.
	promising map[seat]uint64
	done      map[seat]Role // the change of role that each shard is known to have carried out
	dealSince time.Time
}

// checked is when a shard was found to need nothing.
type checked struct{ version, term uint64 }

// A seat is one member's place in one shard.
type seat struct {
	shard  ShardID
	member MemberID
}

const (
	busyRound   = 10 * time.Millisecond
	idleRound   = 500 * time.Millisecond
	stepTimeout = 2 * time.Second
)

func newSteward(n *Node) *steward {
	return &steward{node: n, inLine: map[ShardID]checked{}, promising: map[seat]uint64{}, done: map[seat]Role{}}
}

func (s *steward) run() {
	n := s.node
	pause := backoff.Backoff{First: busyRound, Limit: idleRound}
	for {
		changed := n.changed.Next()
		if s.round() {
			pause.Reset()
		}
		select {
		case <-changed:
			pause.Reset()
		case <-time.After(pause.Next()):
		case <-n.ctx.Done():
			return
		}
	}
}

// round reports whether it got anything done.
func (s *steward) round() (progress bool) {
	n := s.node
	replicas := *n.replicas.Load()
	maps.DeleteFunc(s.inLine, func(id ShardID, _ checked) bool { return replicas[id] == nil })
	gone := func(at seat) bool { return replicas[at.shard] == nil || n.directory().Roster.forgot(at.member) }
	maps.DeleteFunc(s.promising, func(at seat, _ uint64) bool { return gone(at) })
	maps.DeleteFunc(s.done, func(at seat, _ Role) bool { return gone(at) })
	for _, r := range replicas {
		now := checked{n.directory().Roster.Version, r.lead.Load().term}
		if !r.leads() || s.inLine[r.shard.ID] == now {
			continue
		}
		ctx, cancel := context.WithTimeout(r.ctx, stepTimeout)
		switch s.align(ctx, r) {
		case aligned:
			s.inLine[r.shard.ID] = now
		case stepped:
			progress = true
		case waiting:
		}
		cancel()
	}
	if n.Leads(Root) {
		ctx, cancel := context.WithTimeout(n.ctx, stepTimeout)
		s.advanceRoles(ctx)
		cancel()
	}
	s.balance()
	return progress
}

type alignment int

const (
	aligned alignment = iota
	stepped
	waiting
)

// align makes one change to a shard's membership, if one is due. Removals come
// first, so that a dead voter never counts toward a larger quorum.
func (s *steward) align(ctx context.Context, r *replica) alignment {
	n := s.node
	// Read in this order, the directory is no older than the membership.
	group, err := r.membership(ctx)
	if err != nil || n.Sync(ctx, Root) != nil {
		return waiting
	}
	members, shard := n.directory().Roster, uint64(r.shard.ID)
	if self, _ := members.member(n.ID()); self.Role == Leaving {
		if heir := r.heir(); heir != 0 {
			r.handOver(ctx, heir)
		}
		return waiting
	}
	request := func(step func(*dragonboat.NodeHost) error) alignment {
		if n.host.use(step) != nil {
			return waiting
		}
		return stepped
	}
	for _, m := range s.deadFirst(members.Members) {
		// Even one that never joined: removal bans its id, so it cannot join late.
		if m.Role != Leaving || hasRemoved(group, m.ID) {
			continue
		}
		// The root goes last: without it, a leaver could not hand over the others.
		if r.shard.ID == Root && !s.carriedOut(ctx, n.Shards()[1:], m) {
			return waiting
		}
		return request(func(nh *dragonboat.NodeHost) error {
			return nh.SyncRequestDeleteReplica(ctx, shard, uint64(m.ID), group.ConfigChangeID)
		})
	}
	result := aligned
	for _, m := range members.Members {
		_, observes := group.NonVotings[uint64(m.ID)]
		switch {
		case m.Role == Leaving || hasVoter(group, m.ID) || observes && m.Role == Observer:
		case !observes:
			return request(func(nh *dragonboat.NodeHost) error {
				return nh.SyncRequestAddNonVoting(ctx, shard, uint64(m.ID), target(m.ID), group.ConfigChangeID)
			})
		case s.caughtUp(r, m.ID):
			return request(func(nh *dragonboat.NodeHost) error {
				return nh.SyncRequestAddReplica(ctx, shard, uint64(m.ID), target(m.ID), group.ConfigChangeID)
			})
		default:
			result = waiting
		}
	}
	if r.machine.remembers(members.forgot) {
		if _, err := r.proposer.propose(ctx, proposal{kind: rollCommand, command: encodeRoll(members), urgent: true}); err != nil {
			return waiting
		}
	}
	return result
}

// deadFirst orders members so that no removal leaves the dead a larger share.
func (s *steward) deadFirst(members []Member) []Member {
	var dead, live []Member
	for _, m := range members {
		if _, heard := s.node.reportOf(m.ID); heard {
			live = append(live, m)
		} else {
			dead = append(dead, m)
		}
	}
	return append(dead, live...)
}

func (r *replica) membership(ctx context.Context) (group *dragonboat.Membership, err error) {
	// A new leader would drop the request, and leave it to time out.
	if err := r.barrier.wait(ctx); err != nil {
		return nil, err
	}
	err = r.node.host.use(func(nh *dragonboat.NodeHost) (err error) {
		group, err = nh.SyncGetShardMembership(ctx, uint64(r.shard.ID))
		return err
	})
	return group, err
}

// caughtUp reports whether a live candidate has all that was committed when the
// steward last looked.
func (s *steward) caughtUp(r *replica, id MemberID) bool {
	key := seat{r.shard.ID, id}
	goal, set := s.promising[key]
	s.promising[key] = r.disk.Progress().Commit
	if _, live := s.node.reportOf(id); !live || !set || r.match(id) < goal {
		return false
	}
	delete(s.promising, key)
	return true
}

// advanceRoles records in the directory what all shards have carried out, and
// dismisses observers that have been away too long.
func (s *steward) advanceRoles(ctx context.Context) {
	n := s.node
	members := n.directory().Roster
	for _, m := range members.Members {
		subject := Member{ID: m.ID}
		switch {
		case m.Role == Leaving && s.carriedOut(ctx, n.Shards(), m):
			n.log.Info("paddock: removed a member", "name", m.Name)
			_ = n.change(ctx, change{Op: opForget, Member: subject})
		case m.Role == Candidate && s.carriedOut(ctx, n.Shards(), m):
			n.log.Info("paddock: promoted a member", "name", m.Name)
			subject.Role = Voter
			_ = n.change(ctx, change{Op: opSetRole, Member: subject})
		case m.Role == Observer && n.mesh.absence(m.ID) > n.config.Sandbox.ObserverLapse:
			subject.Role = Leaving
			_ = n.change(ctx, change{Op: opSetRole, Member: subject, Version: members.Version})
		}
	}
}

func hasRemoved(group *dragonboat.Membership, id MemberID) bool {
	_, removed := group.Removed[uint64(id)]
	return removed
}

func hasVoter(group *dragonboat.Membership, id MemberID) bool { return group.Nodes[uint64(id)] != "" }

// carriedOut reports whether the shards have all removed a leaver, or all promoted
// a candidate. Neither is ever undone, so what one round learns, the next keeps.
func (s *steward) carriedOut(ctx context.Context, shards []Shard, m Member) bool {
	holds := hasVoter
	if m.Role == Leaving {
		holds = hasRemoved
	}
	for _, shard := range shards {
		key := seat{shard.ID, m.ID}
		if !shard.Started() || s.done[key] == m.Role {
			continue
		}
		r := s.node.replica(shard.ID)
		if r == nil {
			return false
		}
		if group, err := r.membership(ctx); err != nil || !holds(group, m.ID) {
			return false
		}
		s.done[key] = m.Role
	}
	return true
}
