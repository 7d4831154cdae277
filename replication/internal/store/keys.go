package store

import "encoding/binary"

// The first byte of every key. What each log write touches (a shard's newest
// entries, its Raft state, the sync count) lies close together, so that a
// flushed table overlaps little of the older log and none of the state.
const (
	entrySpace    = 'e' // shard, index -> log entry
	raftSpace     = 'h' // shard -> term, vote, commit
	syncsKey      = 'i' // -> how many synced batches there have been, and the shards' tallies
	snapshotSpace = 'j' // shard -> Dragonboat's snapshot record
	appliedSpace  = 'k' // shard -> generation, index of the stored state
	trailSpace    = 'l' // n % trailLength -> n, for the nth batch of state
	stateSpace    = 's' // shard, generation, key -> value
)

func key(space byte, numbers ...uint64) []byte {
	k := append(make([]byte, 0, 1+8*len(numbers)), space)
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, n)
	}
	return k
}

// lastNumber returns the number that ends a key.
func lastNumber(k []byte) uint64 { return binary.BigEndian.Uint64(k[len(k)-8:]) }
