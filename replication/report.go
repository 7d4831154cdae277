package replication

import (
	"slices"

	"github.com/paddock/paddock/internal/wire"
)

// A report is what a member tells each peer of itself, several times a second.
// Indexes are summed over the shards.
type report struct {
	commit, applied uint64
	deal            uint64
	leaving         bool      // it is about to close, and must not be made leader
	leaderless      []ShardID // the shards in which it knows no leader, in order
}

func (n *Node) report() report {
	own := report{deal: n.deal.Load(), leaving: n.leaving.Load()}
	for id, r := range *n.replicas.Load() {
		progress := r.disk.Progress()
		own.commit += progress.Commit
		own.applied += progress.Applied
		if r.lead.Load().leader == 0 {
			own.leaderless = append(own.leaderless, id)
		}
	}
	slices.Sort(own.leaderless)
	return own
}

func (r report) append(frame []byte) []byte {
	frame = wire.AppendUints(frame, r.commit, r.applied, r.deal, flag(r.leaving))
	for _, id := range r.leaderless {
		frame = wire.AppendUints(frame, uint64(id))
	}
	return frame
}

func (r *report) decode(payload []byte) error {
	from := wire.NewReader(payload)
	*r = report{commit: from.Uint(), applied: from.Uint(), deal: from.Uint(), leaving: from.Uint() != 0}
	for from.More() {
		r.leaderless = append(r.leaderless, ShardID(from.Uint()))
	}
	return from.Err()
}

// reportOf returns a member's latest report, and whether it was heard lately.
func (n *Node) reportOf(id MemberID) (_ report, live bool) {
	if id == n.ID() {
		return n.report(), true
	}
	session := n.mesh.session(id)
	if session == nil {
		return report{}, false
	}
	return *session.report.Load(), session.conn.Silence() < liveSilence
}

// lagOf returns how many entries a member is behind the furthest one known.
func (n *Node) lagOf(member report) uint64 {
	furthest := max(member.commit, member.applied, n.report().commit)
	for id := range *n.mesh.links.Load() {
		if other, live := n.reportOf(id); live {
			furthest = max(furthest, other.commit)
		}
	}
	return furthest - member.applied
}
