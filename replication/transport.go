package replication

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/raftio"
	pb "github.com/lni/dragonboat/v4/raftpb"
)

// transport presents the mesh to Dragonboat. It never reports a failure to send,
// after which Dragonboat would shun the peer for a second: messages are simply
// lost while a link is down, and Raft makes up for them.
type transport struct{ node *Node }

func (t transport) Create(_ config.NodeHostConfig, messages raftio.MessageHandler, chunks raftio.ChunkHandler) raftio.ITransport {
	t.node.host.messages, t.node.host.chunks = messages, chunks // host.start holds the lock
	return t
}

func (transport) Validate(string) bool { return true }
func (transport) Name() string         { return "paddock" }
func (transport) Start() error         { return nil }
func (transport) Close() error         { return nil }

func (t transport) GetConnection(_ context.Context, target string) (raftio.IConnection, error) {
	to, err := targetMember(target)
	return &outlet{node: t.node, to: to, confirmed: map[uint64]sentConfirmation{}}, err
}

func (t transport) GetSnapshotConnection(_ context.Context, target string) (raftio.ISnapshotConnection, error) {
	to, err := targetMember(target)
	return &transfer{node: t.node, to: to}, err
}

// An outlet takes Raft's messages for one peer.
type outlet struct {
	node      *Node
	to        MemberID
	confirmed map[uint64]sentConfirmation // the last, by shard
}

type sentConfirmation struct {
	confirmation
	at time.Time
}

func (*outlet) Close() {}

func (o *outlet) SendMessageBatch(batch pb.MessageBatch) error {
	for i := range batch.Requests {
		if m := &batch.Requests[i]; m.Type == pb.Replicate {
			if r := o.node.replica(ShardID(m.ShardID)); r == nil || r.disk.AwaitAnnounceable(r.ctx, m.Commit) != nil {
				m.Entries, m.Commit = nil, 0
			}
		}
	}
	if messages := slices.DeleteFunc(batch.Requests, o.isEcho); len(messages) > 0 {
		o.node.mesh.send(o.to, messages)
	}
	return nil
}

// isEcho reports whether a message only confirms again what was just confirmed, as
// Raft does for each notice of a commit. That is a quarter of a write's messages.
func (o *outlet) isEcho(m pb.Message) bool {
	if m.Type != pb.ReplicateResp || m.Reject {
		return false
	}
	sent, last := sentConfirmation{confirmation{m.Term, m.LogIndex}, time.Now()}, o.confirmed[m.ShardID]
	if sent.confirmation == last.confirmation && sent.at.Sub(last.at) < tick { // after that, it may have been lost
		return true
	}
	o.confirmed[m.ShardID] = sent
	return false
}

// receive hands Raft a peer's messages, and notes what they show.
func (n *Node) receive(messages []pb.Message) {
	self := uint64(n.ID())
	messages = slices.DeleteFunc(messages, func(m pb.Message) bool {
		r := n.replica(ShardID(m.ShardID))
		return r == nil || m.To != self || !r.inspect(&m)
	})
	if len(messages) > 0 {
		n.host.deliver(messages...)
	}
}

// inspect reports whether Raft may have the message.
func (r *replica) inspect(m *pb.Message) bool {
	switch {
	case m.Type == pb.ReplicateResp && !m.Reject:
		r.noteMatch(MemberID(m.From), confirmation{m.Term, m.LogIndex})
	case m.Type == pb.TimeoutNow:
		r.insist(*m)
	case m.Type == pb.Heartbeat:
		// A heartbeat commits only what this replica has confirmed. Dragonboat
		// would panic to find that it does not have it.
		if last := r.disk.Progress().Last; m.Commit > last {
			r.node.condemn(fmt.Sprintf("shard %d had confirmed entry %d, but its log ends at %d", r.shard.ID, m.Commit, last))
			return false
		}
	}
	return true
}

// prod has each shard that this member leads send a peer what it lacks. Raft
// does that on the answer to a heartbeat, but sends an observer none while a
// read is pending, which on a busy member may be always.
func (n *Node) prod(peer MemberID) {
	var answers []pb.Message
	for id, r := range *n.replicas.Load() {
		if r.leads() && r.match(peer) < r.disk.Progress().Commit {
			answers = append(answers, pb.Message{Type: pb.HeartbeatResp, ShardID: uint64(id), From: uint64(peer), To: uint64(n.ID())})
		}
	}
	if len(answers) > 0 {
		n.host.deliver(answers...)
	}
}
