// Package store keeps all of a member's shards, Raft log and state, in one
// Pebble database. They share its write-ahead log, so one fsync serves them
// all, and whatever is durable, so is everything written before it.
package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble"

	"github.com/paddock/paddock/replication/internal/disk"
)

// ErrDamaged reports that the directory does not hold what was written to it.
var ErrDamaged = errors.New("paddock: data directory is damaged")

// A Store is a member's database. Any failure in it trips the fence, after which
// its methods pretend to succeed.
type Store struct {
	fence *disk.Fence
	db    *pebble.DB
	syncs syncCount
	trail trail

	mu     sync.RWMutex
	shards map[uint64]*Shard
}

// Open opens the database in dir, and checks that nothing is missing from it.
// If fresh, it makes an empty one in place of any that was never used.
func Open(fence *disk.Fence, dir string, fresh bool) (*Store, error) {
	s := &Store{fence: fence, shards: map[uint64]*Shard{}}
	if err := s.open(dir, fresh); err != nil {
		fence.Trip(damaged(err))
	}
	if err := fence.Err(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func damaged(err error) error { return fmt.Errorf("%w: %w", ErrDamaged, err) }

func (s *Store) open(dir string, fresh bool) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("pebble: %v", r)
		}
	}()
	countFile := s.fence.PathJoin(dir, "SYNCS")
	witnessed, err := readSyncCount(s.fence, countFile)
	switch {
	case fresh && witnessed > 0:
		return errors.New("its database has been written to, and should be new")
	case fresh:
		_ = s.fence.RemoveAll(dir)
	case err != nil:
		return err
	}
	cache := pebble.NewCache(1 << 20) // reads are served from the machines' memory
	defer cache.Unref()
	tables := pebble.NewTableCache(cache, 1, 64)
	defer func() { _ = tables.Unref() }()
	s.db, err = pebble.Open(dir, &pebble.Options{
		FS:                          s.fence,
		Logger:                      pebbleLogger{s.fence},
		Cache:                       cache,
		TableCache:                  tables,
		ErrorIfNotExists:            !fresh,
		FormatMajorVersion:          pebble.FormatVersioned,
		MemTableSize:                4 << 20,
		MemTableStopWritesThreshold: 4,
		L0CompactionThreshold:       8,
		L0StopWritesThreshold:       1000, // a stalled log would cost the leadership
		Levels: []pebble.LevelOptions{
			{Compression: pebble.NoCompression, BlockSize: blockSize(), TargetFileSize: 8 << 20},
			{Compression: pebble.SnappyCompression, BlockSize: blockSize(), TargetFileSize: 8 << 20},
		},
		EventListener: pebble.EventListener{BackgroundError: func(err error) { s.check(err) }},
	})
	if err != nil {
		return err
	}
	if err := errors.Join(s.checkTrail(), s.loadShards()); err != nil {
		return err
	}
	return s.openSyncCount(countFile, witnessed)
}

// blockSize makes each table one block under testing/synctest, whose clock alone
// has no monotonic reading. Pebble ends a block through a channel from a global
// pool, and it is fatal to use one that was made in another bubble.
func blockSize() int {
	if now := time.Now(); now == now.Round(0) { //nolint:staticcheck // Equal would ignore that reading
		return 1 << 30
	}
	return 32 << 10
}

// loadShards finds the shards by their Raft state, which each has from its
// first write.
func (s *Store) loadShards() error {
	return scan(s.db, key(raftSpace), key(raftSpace+1), func(k, _ []byte) error {
		shard := s.Shard(lastNumber(k))
		if err := shard.load(); err != nil {
			return fmt.Errorf("shard %d: %w", shard.id, err)
		}
		return nil
	})
}

// Shard returns a shard's part of the store, which may be empty.
func (s *Store) Shard(id uint64) *Shard {
	s.mu.RLock()
	shard := s.shards[id]
	s.mu.RUnlock()
	if shard != nil {
		return shard
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shards[id] == nil {
		s.shards[id] = &Shard{store: s, id: id}
	}
	return s.shards[id]
}

// ShardIDs lists the shards in the store.
func (s *Store) ShardIDs() []uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.shards))
}

// Drop durably deletes a shard that Raft no longer uses.
func (s *Store) Drop(id uint64) {
	s.Shard(id).Wipe()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.shards, id)
}

// Close releases the database. No other call may be running.
func (s *Store) Close() {
	if s.db != nil {
		s.check(s.db.Close())
	}
	if s.syncs.file != nil {
		_ = s.syncs.file.Sync()
		_ = s.syncs.file.Close()
	}
}

// check trips the fence on an error from Pebble. The disk's own errors have
// tripped it already, so what remains is damage.
func (s *Store) check(err error) {
	if err != nil {
		s.fence.Trip(damaged(err))
	}
}

func (s *Store) commit(batch *pebble.Batch, options *pebble.WriteOptions) {
	if s.fence.Err() == nil {
		s.check(batch.Commit(options))
	}
	_ = batch.Close()
}

// get hands a key's value to decode, if there is one.
func get(from pebble.Reader, k []byte, decode func(value []byte) error) error {
	value, closer, err := from.Get(k)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	defer closer.Close()
	return decode(value)
}

// errEnough ends a scan early without failing it.
var errEnough = errors.New("enough")

func scan(from pebble.Reader, low, high []byte, visit func(k, value []byte) error) (err error) {
	it := from.NewIter(&pebble.IterOptions{LowerBound: low, UpperBound: high})
	defer func() { err = errors.Join(err, it.Close()) }()
	for it.First(); it.Valid(); it.Next() {
		if err := visit(it.Key(), it.Value()); errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// pebbleLogger keeps Pebble off stderr, and from ending the process.
type pebbleLogger struct{ fence *disk.Fence }

func (pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.fence.Trip(damaged(fmt.Errorf(format, args...)))
}
