package inspect

import "github.com/paddock/paddock/engine"

// The pages have types of their own, so that their JSON stays as it is when the
// engine's types change.

type statusPage struct {
	Name            string   `json:"name"`
	Leader          string   `json:"leader"`
	Ready           bool     `json:"ready"`
	Problem         string   `json:"problem,omitempty"`
	Sessions        int      `json:"sessions"`
	Watchers        int      `json:"watchers"`
	Writes          uint64   `json:"writes"`
	WriteSeconds    float64  `json:"writeSeconds"`
	Reads           uint64   `json:"reads"`
	UnknownOutcomes uint64   `json:"unknownOutcomes"`
	ExpiredSessions uint64   `json:"expiredSessions"`
	Members         []member `json:"members"`
	Shards          []shard  `json:"shards"`
}

type member struct {
	Name string  `json:"name"`
	Addr string  `json:"addr"`
	Role string  `json:"role"`
	Live bool    `json:"live"`
	Lag  *uint64 `json:"lag,omitempty"` // known only if Live
}

type shard struct {
	Path          string `json:"path"`
	Leader        string `json:"leader"`
	Revision      uint64 `json:"revision"`
	Nodes         int    `json:"nodes"`
	Term          uint64 `json:"term"`
	Commit        uint64 `json:"commit"`
	Applied       uint64 `json:"applied"`
	LogBytes      int64  `json:"logBytes"`
	SnapshotBytes int64  `json:"snapshotBytes"`
}

func readStatus(s engine.Status) statusPage {
	p := statusPage{
		Name: s.Name, Leader: s.Leader, Ready: s.Ready, Problem: s.Problem, Sessions: s.Sessions, Watchers: s.Watchers,
		Writes: s.Counters.Writes, WriteSeconds: s.Counters.WriteTime.Seconds(), Reads: s.Counters.Reads,
		UnknownOutcomes: s.Counters.UnknownOutcomes, ExpiredSessions: s.Counters.ExpiredSessions,
		Members: []member{},
	}
	for _, m := range s.Members {
		row := member{Name: m.Name, Addr: m.Addr, Role: roleOf(m), Live: m.Live}
		if m.Live {
			row.Lag = &m.Lag
		}
		p.Members = append(p.Members, row)
	}
	for _, r := range s.Shards {
		p.Shards = append(p.Shards, shard{
			Path: r.Path, Leader: r.Leader, Revision: uint64(r.Revision), Nodes: r.Nodes, Term: r.Term,
			Commit: r.Commit, Applied: r.Applied, LogBytes: int64(r.LogBytes), SnapshotBytes: int64(r.SnapshotBytes),
		})
	}
	return p
}

func roleOf(m engine.Member) string {
	switch {
	case m.Leaving:
		return "leaving"
	case m.Promoting:
		return "promoting"
	case m.Observer:
		return "observer"
	}
	return "voter"
}
