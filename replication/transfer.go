package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/replication/internal/peer"
	"github.com/paddock/paddock/replication/internal/store"
	"github.com/paddock/paddock/replication/internal/stream"
)

// A transfer brings a lagging peer a snapshot, on a connection of its own.
//
// Dragonboat's snapshot holds only the index and the membership. The state goes
// ahead of it, from one database straight into the other, where the snapshot
// then puts it in force: no file, and no moment at which a crash splits the two.
type transfer struct {
	node   *Node
	to     MemberID
	chunks []pb.Chunk
}

const transferPatience = 15 * time.Second

// setOffer holds a frozen state until its transfer takes it, or another comes.
func (r *replica) setOffer(state *store.Frozen) {
	if untaken := r.offer.Swap(state); untaken != nil {
		untaken.Close()
	}
}

func (*transfer) Close() {}

// SendChunk reports no failure, as the transport reports none. Raft finds that the
// peer still lags, and sends another snapshot.
func (t *transfer) SendChunk(chunk pb.Chunk) error {
	chunk.Data = bytes.Clone(chunk.Data)
	if t.chunks = append(t.chunks, chunk); !chunk.IsLastChunk() {
		return nil
	}
	// On the replica's crew, so that the store outlives the frozen state.
	r, done := t.node.replica(ShardID(chunk.ShardID)), make(chan struct{})
	if r != nil && r.crew.Go(func() { defer close(done); t.sendOrMoveOn(r) }) {
		<-done
	}
	return nil
}

func (t *transfer) sendOrMoveOn(r *replica) {
	err := t.send(r)
	if err == nil || r.ctx.Err() != nil {
		return
	}
	t.node.log.Warn("paddock: could not send a snapshot", "to", t.node.NameOf(t.to), "shard", r.shard.name(), "error", err)
	// A peer takes no second snapshot at one index, even if its Raft ignored the
	// first. On an idle shard, only an entry makes the next one differ.
	ctx, cancel := context.WithTimeout(r.ctx, stepTimeout)
	defer cancel()
	_, _ = r.proposer.propose(ctx, proposal{kind: withdrawnCommand, urgent: true})
}

func (t *transfer) send(r *replica) error {
	state := r.offer.Swap(nil)
	if state == nil {
		return errors.New("another transfer took its state")
	}
	defer state.Close()
	if state.Index != t.chunks[0].OnDiskIndex {
		return errors.New("its state has been replaced")
	}
	conn, _, err := t.node.mesh.callMember(r.ctx, t.to, toTransfer)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.SetPatience(transferPatience)
	w := stream.NewWriter(conn)
	for i := range t.chunks {
		if err := w.Put(nil, pb.MustMarshal(&t.chunks[i])); err != nil {
			return err
		}
	}
	if err := errors.Join(w.End(), writeState(w, state)); err != nil {
		return err
	}
	_, _, err = conn.Receive(0) // the receipt
	return err
}

func writeState(w *stream.Writer, state *store.Frozen) error {
	for k, value := range state.Records() {
		if err := w.Put(k, value); err != nil {
			return err
		}
	}
	if err := state.Err(); err != nil {
		return err
	}
	return w.End()
}

// receiveTransfer is the other end of transfer.send.
func (n *Node) receiveTransfer(conn *peer.Conn) error {
	conn.SetPatience(transferPatience)
	from := stream.NewReader(conn)
	var chunks []pb.Chunk
	for _, encoded := range from.Records() {
		chunks = append(chunks, pb.Chunk{})
		if err := chunks[len(chunks)-1].Unmarshal(bytes.Clone(encoded)); err != nil {
			return err
		}
	}
	if len(chunks) == 0 || from.Err() != nil {
		return fmt.Errorf("no snapshot came: %w", from.Err())
	}
	r, received := n.replica(ShardID(chunks[0].ShardID)), make(chan error)
	if r == nil || !r.running.Load() || MemberID(chunks[0].ReplicaID) != n.ID() ||
		!r.crew.Go(func() { received <- r.install(chunks, from) }) {
		return ErrNoShard
	}
	if err := <-received; err != nil {
		return err
	}
	return conn.Send(receiptFrame, func(frame []byte) []byte { return frame })
}

func (r *replica) install(chunks []pb.Chunk, from *stream.Reader) error {
	defer r.receiving.Store(0)
	err := r.disk.Stage(chunks[0].OnDiskIndex, func(put recordSink) error {
		for k, value := range from.Records() {
			put(k, value)
			r.receiving.Add(uint64(len(k) + len(value)))
		}
		return from.Err()
	})
	for i := 0; i < len(chunks) && err == nil; i++ {
		err = r.node.host.deliverChunk(chunks[i])
	}
	return err
}
