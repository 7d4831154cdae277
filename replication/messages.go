package replication

import (
	"bytes"
	"fmt"

	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/internal/wire"
)

// appendMessages encodes Raft messages. None that travels this way has a snapshot.
func appendMessages(dst []byte, messages []pb.Message) []byte {
	for i := range messages {
		m := &messages[i]
		dst = wire.AppendUints(dst, uint64(m.Type), m.ShardID, m.From, m.To, m.Term, m.LogTerm, m.LogIndex,
			m.Commit, m.Hint, m.HintHigh, flag(m.Reject), uint64(len(m.Entries)))
		for j := range m.Entries {
			e := &m.Entries[j]
			dst = wire.AppendUints(dst, uint64(e.Type), e.Term, e.Index, e.Key, e.ClientID, e.SeriesID, e.RespondedTo)
			dst = wire.AppendBytes(dst, e.Cmd)
		}
	}
	return dst
}

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// decodeMessages appends the messages in a frame to dst. They do not alias it.
func decodeMessages(dst []pb.Message, frame []byte) ([]pb.Message, error) {
	r := wire.NewReader(frame)
	for r.More() {
		m := pb.Message{
			Type: pb.MessageType(r.Uint()), ShardID: r.Uint(), From: r.Uint(), To: r.Uint(), Term: r.Uint(),
			LogTerm: r.Uint(), LogIndex: r.Uint(), Commit: r.Uint(), Hint: r.Uint(), HintHigh: r.Uint(), Reject: r.Uint() != 0,
		}
		for count := r.Count(); count > 0 && r.Err() == nil; count-- {
			m.Entries = append(m.Entries, pb.Entry{
				Type: pb.EntryType(r.Uint()), Term: r.Uint(), Index: r.Uint(), Key: r.Uint(),
				ClientID: r.Uint(), SeriesID: r.Uint(), RespondedTo: r.Uint(), Cmd: bytes.Clone(r.Bytes()),
			})
		}
		if r.Err() == nil && !travels(m.Type) {
			return dst, fmt.Errorf("%w: a message of type %d", wire.ErrMalformed, m.Type)
		}
		dst = append(dst, m)
	}
	return dst, r.Err()
}

// travels is false for the types that Dragonboat would panic to get from a peer.
func travels(kind pb.MessageType) bool {
	switch kind {
	case pb.Replicate, pb.ReplicateResp, pb.Heartbeat, pb.HeartbeatResp, pb.Propose, pb.ReadIndex, pb.ReadIndexResp,
		pb.RequestVote, pb.RequestVoteResp, pb.RequestPreVote, pb.RequestPreVoteResp,
		pb.LeaderTransfer, pb.TimeoutNow, pb.SnapshotReceived, pb.NoOP:
		return true
	default:
		return false
	}
}
