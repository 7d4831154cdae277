package replication

import (
	"context"
	"fmt"
	"strings"
)

// Status is a member's view of its cluster.
type Status struct {
	Problem string // why it cannot serve, and what to do; "" if it can
	Members []MemberStatus
	Shards  []ShardStatus // the root first
}

// MemberStatus is what one member knows of another, or of itself.
type MemberStatus struct {
	Member
	Live bool
	Lag  uint64 // entries not yet applied, over all shards; known only if Live
}

// ShardStatus is what a member knows of its replica of a shard.
type ShardStatus struct {
	ID                    ShardID
	Label                 string
	Leader                string // "" if none is in reach
	Term, Commit, Applied uint64
	LogBytes              uint64
	SnapshotBytes         uint64 // so far, of a snapshot on its way in
}

// Status asks nobody, and never waits.
func (n *Node) Status() Status {
	status, members := Status{Problem: n.Problem()}, n.roster()
	if strings.Contains(status.Problem, noQuorum) {
		status.Problem += "; bring them back with their directories or, if those are lost for good, call engine.Recover on a survivor"
	}
	for _, m := range members.Members {
		member := MemberStatus{Member: m}
		if report, live := n.reportOf(m.ID); live && n.ctx.Err() == nil {
			member.Live, member.Lag = true, n.lagOf(report)
		}
		status.Members = append(status.Members, member)
	}
	for _, r := range n.replicasInOrder() {
		progress := r.disk.Progress()
		shard := ShardStatus{
			ID: r.shard.ID, Label: r.shard.Label, Leader: n.NameOf(r.leader()),
			Term: r.lead.Load().term, Commit: progress.Commit, Applied: progress.Applied,
			LogBytes: progress.LogBytes, SnapshotBytes: r.receiving.Load(),
		}
		status.Shards = append(status.Shards, shard)
	}
	return status
}

func (n *Node) replicasInOrder() []*replica {
	replicas := []*replica{n.replica(Root)}
	for _, shard := range n.Shards() {
		if r := n.replica(shard.ID); r != nil && shard.ID != Root {
			replicas = append(replicas, r)
		}
	}
	return replicas
}

// NameOf returns a member's name; "" if it is gone, or too new to be known.
func (n *Node) NameOf(id MemberID) string {
	m, _ := n.roster().member(id)
	return m.Name
}

// HasLeader reports whether the member is in touch with a shard's leader.
func (n *Node) HasLeader(shard ShardID) bool {
	r := n.replica(shard)
	return r != nil && r.leader() != 0
}

// AwaitLeader waits until HasLeader is true.
func (n *Node) AwaitLeader(ctx context.Context, shard ShardID) error {
	return n.await(ctx, func() bool { return n.HasLeader(shard) })
}

// Problem says why the member cannot serve; "" if it can.
func (n *Node) Problem() string {
	if err := n.Err(); err != nil {
		return "stopped: " + err.Error()
	} else if !n.settled.Load() {
		if obstacle := n.waiting.Load(); obstacle != nil {
			return *obstacle
		}
		return "starting"
	}
	for _, r := range n.replicasInOrder() {
		where := ""
		if r.shard.ID != Root {
			where = " for " + r.shard.Label
		}
		switch received := r.receiving.Load(); {
		case received > 0:
			return fmt.Sprintf("catching up%s: %d bytes of a snapshot received", where, received)
		case r.leader() == 0:
			return "no leader" + where + ": " + n.whyNoLeader()
		case !r.barrier.passed.Load():
			return fmt.Sprintf("catching up%s: %d entries behind", where, n.lagOf(n.report()))
		}
	}
	return ""
}

func (n *Node) whyNoLeader() string {
	var voters int
	var absent []string
	for _, m := range n.roster().Members {
		if m.Role == Voter {
			voters++
			if _, live := n.reportOf(m.ID); !live {
				absent = append(absent, m.Name)
			}
		}
	}
	if voters-len(absent) > voters/2 {
		return "waiting for an election"
	}
	return noQuorum + strings.Join(absent, ", ") + n.explain(absent)
}

const noQuorum = "no quorum without voters "
