package replication

import "context"

// Propose applies a command once in a shard, and returns its result. It waits
// for a leader, and for room among the member's waiting commands, for as long
// as ctx allows. If the command may have been proposed, an error also matches
// ErrUnknownOutcome.
func (n *Node) Propose(ctx context.Context, shard ShardID, command []byte) ([]byte, error) {
	return n.propose(ctx, shard, proposal{kind: machineCommand, command: command})
}

// ProposeUrgently is Propose for a small command that must not queue behind others.
func (n *Node) ProposeUrgently(ctx context.Context, shard ShardID, command []byte) ([]byte, error) {
	return n.propose(ctx, shard, proposal{kind: machineCommand, command: command, urgent: true})
}

func (n *Node) change(ctx context.Context, c change) error {
	_, err := n.propose(ctx, Root, proposal{kind: directoryCommand, command: mustJSON(c), urgent: true})
	return err
}

func (n *Node) propose(ctx context.Context, shard ShardID, p proposal) ([]byte, error) {
	r, err := n.awaitReplica(ctx, shard)
	if err != nil {
		return nil, err
	}
	return r.proposer.propose(ctx, p)
}

// Sync returns once the local machine has published every command that the
// shard had committed when it was called.
func (n *Node) Sync(ctx context.Context, shard ShardID) error {
	r, err := n.awaitReplica(ctx, shard)
	if err != nil {
		return err
	}
	return r.barrier.wait(ctx)
}

// Leads reports whether the member believes that it leads a shard.
func (n *Node) Leads(shard ShardID) bool {
	r := n.replica(shard)
	return r != nil && r.leads()
}

// Shards returns the shards, Root first, as far as the member has applied the
// directory. The caller must not change them.
func (n *Node) Shards() []Shard { return n.directory().Shards }

// Dropped reports whether a shard is known to be gone for good.
func (n *Node) Dropped(shard ShardID) bool { return n.directory().dropped(shard) }

// ReserveShard makes sure that a shard has the label, unless there are
// MaxShards already.
func (n *Node) ReserveShard(ctx context.Context, label string) error {
	return n.change(ctx, change{Op: opReserve, Shard: Shard{Label: label}})
}

// StartShard gives a reserved shard its Raft group, unless it has one.
func (n *Node) StartShard(ctx context.Context, shard ShardID, seed []byte) error {
	return n.change(ctx, change{Op: opStart, Shard: Shard{ID: shard, Seed: seed}})
}

// DropShard deletes a shard and its state, unless it has been started since the
// caller looked.
func (n *Node) DropShard(ctx context.Context, shard Shard) error {
	op := opCancel
	if shard.Started() {
		op = opDrop
	}
	return n.change(ctx, change{Op: op, Shard: Shard{ID: shard.ID}})
}

func (n *Node) directory() *directory { return n.dir.Load() }

func (n *Node) replica(shard ShardID) *replica { return (*n.replicas.Load())[shard] }

func (n *Node) awaitReplica(ctx context.Context, shard ShardID) (*replica, error) {
	r := n.replica(shard)
	if r != nil {
		return r, nil
	}
	err := n.await(ctx, func() bool {
		r = n.replica(shard)
		return r != nil || n.Dropped(shard)
	})
	if err == nil && r == nil {
		err = ErrNoShard
	}
	return r, err
}
