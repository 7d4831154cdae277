package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock/paddock/engine"
)

// A series is one number about a subject.
type series[Subject any] struct {
	name string
	kind prometheus.ValueType
	help string
	read func(Subject) float64
}

const (
	gauge   = prometheus.GaugeValue
	counter = prometheus.CounterValue
)

var ownSeries = []series[engine.Status]{
	{"paddock_ready", gauge, "1 if this member has caught up and is in touch with every shard's leader.",
		func(s engine.Status) float64 { return oneIf(s.Ready) }},
	{"paddock_sessions", gauge, "Sessions in the whole cluster.",
		func(s engine.Status) float64 { return float64(s.Sessions) }},
	{"paddock_watchers", gauge, "Watchers open on this member.",
		func(s engine.Status) float64 { return float64(s.Watchers) }},
	{"paddock_reads_total", counter, "Linearizable reads and syncs on this member.",
		func(s engine.Status) float64 { return float64(s.Counters.Reads) }},
	{"paddock_unknown_outcomes_total", counter, "Writes on this member whose outcome the caller did not learn.",
		func(s engine.Status) float64 { return float64(s.Counters.UnknownOutcomes) }},
	{"paddock_expired_sessions_total", counter, "Sessions of this member that ended without being closed.",
		func(s engine.Status) float64 { return float64(s.Counters.ExpiredSessions) }},
}

// A replica is a shard on the named member.
type replica struct {
	engine.Shard
	member string
}

var shardSeries = []series[replica]{
	{"paddock_shard_has_leader", gauge, "1 if the shard's leader is in reach.",
		func(r replica) float64 { return oneIf(r.Leader != "") }},
	{"paddock_shard_is_leader", gauge, "1 if this member leads the shard.",
		func(r replica) float64 { return oneIf(r.Leader != "" && r.Leader == r.member) }},
	{"paddock_shard_term", gauge, "The shard's Raft term, which rises with each election.",
		func(r replica) float64 { return float64(r.Term) }},
	{"paddock_shard_commit_index", gauge, "The last log entry that this member knows to be committed.",
		func(r replica) float64 { return float64(r.Commit) }},
	{"paddock_shard_applied_index", gauge, "The last log entry that this member has applied.",
		func(r replica) float64 { return float64(r.Applied) }},
	{"paddock_shard_revision", gauge, "The revision of the shard's last transaction on this member.",
		func(r replica) float64 { return float64(r.Revision) }},
	{"paddock_shard_nodes", gauge, "Nodes in the shard.",
		func(r replica) float64 { return float64(r.Nodes) }},
	{"paddock_shard_log_bytes", gauge, "Size of the shard's Raft log on this member.",
		func(r replica) float64 { return float64(r.LogBytes) }},
	{"paddock_shard_snapshot_received_bytes", gauge, "Received so far of a snapshot on its way in; 0 if there is none.",
		func(r replica) float64 { return float64(r.SnapshotBytes) }},
}

var peerSeries = []series[engine.Member]{
	{"paddock_peer_live", gauge, "1 if the peer was heard in the last second. Observers do not hear one another.",
		func(m engine.Member) float64 { return oneIf(m.Live) }},
	{"paddock_peer_voter", gauge, "1 if the peer votes in every shard.",
		func(m engine.Member) float64 { return oneIf(!m.Observer) }},
}

// The lag of a silent peer is not known, and 0 would say that all is well.
var livePeerSeries = []series[engine.Member]{
	{"paddock_peer_lag_entries", gauge, "Log entries that the peer has yet to apply; absent unless it is live.",
		func(m engine.Member) float64 { return float64(m.Lag) }},
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
