package replication

import (
	"fmt"
	"maps"
	"time"

	"github.com/paddock/paddock/internal/backoff"
)

// lingerTime is how long a dropped shard's Raft group goes on, so that replicas
// that are a little behind learn what became of their entries.
const lingerTime = time.Second

// followDirectory keeps a replica running for each started shard, and no other.
func (n *Node) followDirectory() error {
	var followed *directory
	lingering := map[ShardID]time.Time{}
	for n.ctx.Err() == nil {
		changed := n.changed.Next()
		if latest := n.directory(); latest != followed {
			followed = latest
			n.learn(followed.Roster)
			if err := n.startReplicas(followed); err != nil {
				return err
			}
			for _, id := range n.store.ShardIDs() {
				if id := ShardID(id); followed.dropped(id) && lingering[id].IsZero() {
					lingering[id] = time.Now().Add(lingerTime)
				}
			}
		}
		wait := time.Hour
		for id, until := range lingering {
			if left := time.Until(until); left > 0 {
				wait = min(wait, left)
			} else {
				n.dropReplica(id)
				delete(lingering, id)
			}
		}
		backoff.Sleep(n.ctx, wait, changed)
	}
	return n.Err()
}

func (n *Node) startReplicas(d *directory) error {
	// The root first, and even if a newcomer has no directory yet.
	if err := n.replica(Root).start(); err != nil {
		return err
	}
	for _, shard := range d.Shards {
		if !shard.Started() {
			continue
		}
		if err := n.openReplica(shard).start(); err != nil {
			return fmt.Errorf("paddock: starting shard %d: %w", shard.ID, err)
		}
	}
	return nil
}

func (n *Node) openReplica(shard Shard) *replica {
	r := n.replica(shard.ID)
	if r == nil {
		r = newReplica(n, shard)
		n.editReplicas(func(replicas map[ShardID]*replica) { replicas[shard.ID] = r })
	}
	return r
}

func (n *Node) dropReplica(id ShardID) {
	if r := n.replica(id); r != nil {
		n.editReplicas(func(replicas map[ShardID]*replica) { delete(replicas, id) })
		r.drop()
	}
	// Or a restart could find the shard in the directory, and found it anew.
	n.replica(Root).machine.save()
	n.store.Drop(uint64(id))
}

// editReplicas is only ever called by one goroutine at a time.
func (n *Node) editReplicas(edit func(map[ShardID]*replica)) {
	replicas := maps.Clone(*n.replicas.Load())
	edit(replicas)
	n.replicas.Store(&replicas)
	n.changed.Notify()
}
