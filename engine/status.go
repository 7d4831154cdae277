package engine

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/replication"
	"github.com/paddock/paddock/tree"
)

// Status is how one member sees itself and its cluster at one moment.
type Status struct {
	Name   string
	Leader string // of the root shard; "" if none is in reach

	// Ready reports that the member has caught up since it opened, and is in touch
	// with every shard's leader. If not, Problem says why, and what to do.
	Ready   bool
	Problem string

	Members  []Member // in order of joining
	Shards   []Shard  // the root first
	Sessions int      // in the whole cluster
	Watchers int      // on this member
	Counters Counters
}

// A Member is one of a cluster's members, as another sees it.
type Member struct {
	Name, Addr string
	Observer   bool // it does not vote, or does not yet in every shard
	Promoting  bool // it will vote once it has caught up
	Leaving    bool // it is being removed

	// Live reports that it was heard in the last second. Observers do not hear one
	// another. Lag, known only then, is how many log entries it has yet to apply.
	Live bool
	Lag  uint64
}

// A Shard is this member's replica of one Raft group.
type Shard struct {
	Path     string // "/" or a mount point
	Leader   string // "" if none is in reach
	Revision tree.Revision
	Nodes    int

	Term, Commit, Applied uint64 // Raft's; the last two are indexes into the log
	LogBytes              uint64
	SnapshotBytes         uint64 // received so far, while it catches up by snapshot
}

// Counters are totals for this member since it opened.
type Counters struct {
	Writes          uint64        // transactions, whatever came of them
	WriteTime       time.Duration // that they took, together
	UnknownOutcomes uint64
	Reads           uint64 // linearizable ones, Syncs included
	ExpiredSessions uint64 // its own, that ended without being closed
}

type counters struct {
	writes, unknownOutcomes, reads atomic.Uint64
	writeTime                      atomic.Int64
}

func (c *counters) countWrite(took time.Duration, err error) {
	c.writes.Add(1)
	c.writeTime.Add(int64(took))
	if err != nil && errors.Is(err, ErrUnknownOutcome) {
		c.unknownOutcomes.Add(1)
	}
}

// Status asks no other member and never waits, so it suits a readiness probe. It
// works after the member has stopped, too.
func (e *Engine) Status() Status {
	m := e.member
	cluster, forest := m.node.Status(), m.forest()
	status := Status{
		Name: m.node.Name(), Leader: cluster.Shards[0].Leader, Ready: cluster.Problem == "", Problem: cluster.Problem,
		Sessions: m.state.Sessions.Len(), Watchers: m.state.Hub.Watchers(),
		Counters: Counters{
			Writes: m.counters.writes.Load(), WriteTime: time.Duration(m.counters.writeTime.Load()),
			UnknownOutcomes: m.counters.unknownOutcomes.Load(), Reads: m.counters.reads.Load(),
			ExpiredSessions: m.state.Keeper.Expired(),
		},
	}
	for _, other := range cluster.Members {
		// A wiped member takes the place of its former self.
		status.Members = slices.DeleteFunc(status.Members, func(former Member) bool { return former.Name == other.Name })
		status.Members = append(status.Members, Member{
			Name: other.Name, Addr: other.Addr, Live: other.Live, Lag: other.Lag,
			Observer:  other.Role != replication.Voter,
			Promoting: other.Role == replication.Candidate,
			Leaving:   other.Role == replication.Leaving,
		})
	}
	for _, s := range cluster.Shards {
		shard := Shard{
			Path: cmp.Or(s.Label, "/"), Leader: s.Leader, Term: s.Term, Commit: s.Commit, Applied: s.Applied,
			LogBytes: s.LogBytes, SnapshotBytes: s.SnapshotBytes,
		}
		if snapshot := forest.Shard(uint64(s.ID)); snapshot != nil {
			shard.Revision, shard.Nodes = snapshot.Revision(), snapshot.Len()
		}
		status.Shards = append(status.Shards, shard)
	}
	return status
}

// A SessionInfo describes a live session.
type SessionInfo struct {
	ID     tree.SessionID
	Member string // "" if it has been removed
	TTL    time.Duration
}

// Sessions lists the cluster's sessions, oldest first, as this member has them now.
func (e *Engine) Sessions() []SessionInfo {
	sessions := e.member.state.Sessions.Sessions()
	infos := make([]SessionInfo, len(sessions))
	for i, s := range sessions {
		infos[i] = e.member.describe(s)
	}
	return infos
}

// Session looks up one of them, such as a node's Owner.
func (e *Engine) Session(id tree.SessionID) (_ SessionInfo, alive bool) {
	s, alive := e.member.state.Sessions.Session(id)
	return e.member.describe(s), alive
}

func (m *member) describe(s lease.Session) SessionInfo {
	return SessionInfo{ID: s.ID, Member: m.node.NameOf(replication.MemberID(s.Member)), TTL: s.TTL}
}
