package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble"
	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/replication/internal/disk"
)

// Pebble takes a bad record in its write-ahead log or its manifest for the end
// of the file, and opens without what followed. Witnesses show such a loss.

// syncCount witnesses the loss of recent writes. Every synced batch holds its
// own number, which is then copied to a file beside the database. The copy is
// not synced, so it may lag, but it can only lead if the database lost a batch.
//
// The batch also holds the sum of all shards' tallies, which witnesses the loss
// of a quiet shard's last writes from among older ones.
type syncCount struct {
	mu    sync.Mutex
	count uint64
	tally uint64
	file  *disk.File
}

// encodeSyncCount follows the count with its complement, as a check.
func encodeSyncCount(count uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), count), ^count)
}

func decodeSyncCount(b []byte) (uint64, error) {
	if len(b) != 16 || binary.BigEndian.Uint64(b) != ^binary.BigEndian.Uint64(b[8:]) {
		return 0, errors.New("the count of synced writes is unreadable")
	}
	return binary.BigEndian.Uint64(b), nil
}

func readSyncCount(fence *disk.Fence, name string) (uint64, error) {
	contents, err := fence.ReadFile(name)
	if err != nil {
		return 0, err
	}
	return decodeSyncCount(contents)
}

func (s *Store) openSyncCount(name string, witnessed uint64) error {
	err := get(s.db, key(syncsKey), func(value []byte) error {
		r := wire.NewReader(value)
		s.syncs.count, s.syncs.tally = r.Uint(), r.Uint()
		return r.End()
	})
	if err != nil {
		return err
	}
	if s.syncs.count < witnessed {
		return fmt.Errorf("it holds %d of the %d writes that were synced to it", s.syncs.count, witnessed)
	}
	var found uint64
	for _, shard := range s.shards {
		found += tally(shard.hard, shard.log.last())
	}
	if found != s.syncs.tally {
		return errors.New("the end of a log is missing")
	}
	s.syncs.file = s.fence.Replace(name, encodeSyncCount(s.syncs.count))
	return nil
}

// tally sums up what a shard has promised its peers.
func tally(hard pb.State, last uint64) uint64 { return hard.Term<<40 + hard.Vote<<32 + last }

// commitSynced makes a batch durable, and with it all that came before. The batch
// adds growth, which may have wrapped round, to the shards' tallies.
func (s *Store) commitSynced(batch *pebble.Batch, growth uint64) {
	s.syncs.mu.Lock()
	defer s.syncs.mu.Unlock()
	s.syncs.count++
	s.syncs.tally += growth
	_ = batch.Set(key(syncsKey), wire.AppendUints(nil, s.syncs.count, s.syncs.tally), nil)
	s.commit(batch, pebble.Sync)
	s.syncs.file.Overwrite(encodeSyncCount(s.syncs.count))
}

// trail witnesses a hole among older writes, as a lost table leaves. Each batch
// of state leaves its number in a ring, which must hold an unbroken run. (A hole
// inside a log shows by itself, as a gap in its indexes.)
type trail struct {
	mu   sync.Mutex
	last uint64
}

const trailLength = 1024

// commitState writes a batch of state, to become durable with the next sync.
func (s *Store) commitState(batch *pebble.Batch) {
	s.trail.mu.Lock()
	defer s.trail.mu.Unlock()
	s.trail.last++
	_ = batch.Set(key(trailSpace, s.trail.last%trailLength), wire.AppendUints(nil, s.trail.last), nil)
	s.commit(batch, pebble.NoSync)
}

func (s *Store) checkTrail() error {
	var count, first uint64
	err := scan(s.db, key(trailSpace), key(trailSpace+1), func(_, value []byte) error {
		r := wire.NewReader(value)
		n := r.Uint()
		if count++; first == 0 || n < first {
			first = n
		}
		s.trail.last = max(s.trail.last, n)
		return r.End()
	})
	if err == nil && count > 0 && (count != min(s.trail.last, trailLength) || s.trail.last-first >= count) {
		return errors.New("some of the stored state is missing")
	}
	return err
}
