package store

import (
	"fmt"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble"
)

// Records are a state's keys and values, each valid until the next. Among
// changes, a nil value is a deletion.
type Records = iter.Seq2[[]byte, []byte]

// StateIndex returns the index that the stored state has reached; 0 if the shard
// has none yet.
func (s *Shard) StateIndex() uint64 {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	return s.state.index
}

// Save atomically brings the stored state up to index. It does nothing if a
// snapshot has already taken it further. It returns the size of the changes.
func (s *Shard) Save(index uint64, changes Records) (size uint64) {
	s.stateMu.Lock()
	generation := s.state.generation
	s.stateMu.Unlock()

	// Encoding takes too long to hold the lock for. Only a snapshot can change
	// the generation meanwhile, and then these changes are not needed.
	w := recordWriter{batch: s.store.db.NewBatch(), prefix: key(stateSpace, s.id, generation)}
	for k, value := range changes {
		w.put(k, value)
	}
	size = uint64(w.batch.Len())

	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	if index <= s.state.index {
		_ = w.batch.Close()
		return size
	}
	s.advance(w.batch, stateMark{generation, index})
	s.store.commitState(w.batch)
	return size
}

// advance puts a state in force, and drops the generations that it outdates.
func (s *Shard) advance(batch *pebble.Batch, to stateMark) {
	_ = batch.Set(key(appliedSpace, s.id), to.encode(), nil)
	if to.generation != s.state.generation {
		s.dropGeneration(batch, s.state.generation)
	}
	s.staged = slices.DeleteFunc(s.staged, func(generation uint64) bool {
		if generation <= to.index && generation != to.generation {
			s.dropGeneration(batch, generation)
		}
		return generation <= to.index
	})
	s.state = to
}

// installStaged switches to the state that came ahead of a snapshot, in the
// batch that records the snapshot.
func (s *Shard) installStaged(batch *pebble.Batch, index uint64) {
	switch {
	case index <= s.state.index:
	case slices.Contains(s.staged, index):
		s.advance(batch, stateMark{generation: index, index: index})
	default:
		s.store.check(fmt.Errorf("shard %d: no state came with the snapshot at %d", s.id, index))
	}
}

func (s *Shard) dropGeneration(batch *pebble.Batch, generation uint64) {
	_ = batch.DeleteRange(key(stateSpace, s.id, generation), key(stateSpace, s.id, generation+1), nil)
}

// dropStrayGenerations deletes what an earlier run staged and never installed.
func (s *Shard) dropStrayGenerations() error {
	for _, span := range [][2][]byte{
		{key(stateSpace, s.id), key(stateSpace, s.id, s.state.generation)},
		{key(stateSpace, s.id, s.state.generation+1), key(stateSpace, s.id+1)},
	} {
		err := scan(s.store.db, span[0], span[1], func(_, _ []byte) error {
			s.store.check(s.store.db.DeleteRange(span[0], span[1], pebble.NoSync))
			return errEnough
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// stageBatchSize keeps a large state from holding up the log as it is written.
const stageBatchSize = 512 << 10

// Stage writes a whole state beside the one in force, for a snapshot at that
// index to install. fill calls put for each record; if it fails, nothing stays.
func (s *Shard) Stage(index uint64, fill func(put func(k, value []byte)) error) error {
	s.stageMu.Lock()
	defer s.stageMu.Unlock()
	s.stateMu.Lock()
	needless := index <= s.state.index || slices.Contains(s.staged, index)
	s.stateMu.Unlock()
	if needless {
		return fill(func(_, _ []byte) {})
	}
	w := recordWriter{batch: s.store.db.NewBatch(), prefix: key(stateSpace, s.id, index)}
	s.dropGeneration(w.batch, index) // what a crash may have left of it
	err := fill(func(k, value []byte) {
		if w.put(k, value); w.batch.Len() >= stageBatchSize {
			s.store.commitState(w.batch)
			w.batch = s.store.db.NewBatch()
		}
	})
	if err != nil {
		s.dropGeneration(w.batch, index)
	}
	s.store.commitState(w.batch)
	if err != nil {
		return err
	}
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	s.staged = append(s.staged, index)
	return s.store.fence.Err()
}

// A recordWriter adds records to a batch, under a prefix.
type recordWriter struct {
	batch  *pebble.Batch
	prefix []byte
}

func (w *recordWriter) put(k, value []byte) {
	full := append(w.prefix, k...)
	w.prefix = full[:len(w.prefix)] // keeps the room for the next key
	if value == nil {
		_ = w.batch.Delete(full, nil)
	} else {
		_ = w.batch.Set(full, value, nil)
	}
}

// A Frozen is a shard's stored state at one index, untouched by later writes.
type Frozen struct {
	Index uint64

	shard      *Shard
	generation uint64
	snapshot   *pebble.Snapshot
}

// Freeze holds the stored state as it is now. The caller closes it.
func (s *Shard) Freeze() *Frozen {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	return &Frozen{Index: s.state.index, shard: s, generation: s.state.generation, snapshot: s.store.db.NewSnapshot()}
}

// Records yields the state in key order. Whether that was all of it, Err tells.
func (f *Frozen) Records() Records {
	return func(yield func(k, value []byte) bool) {
		low, high := key(stateSpace, f.shard.id, f.generation), key(stateSpace, f.shard.id, f.generation+1)
		f.shard.store.check(scan(f.snapshot, low, high, func(k, value []byte) error {
			if !yield(k[len(low):], value) {
				return errEnough
			}
			return nil
		}))
	}
}

// Err returns the failure, if any, that may have cut Records short.
func (f *Frozen) Err() error { return f.shard.store.fence.Err() }

// Close lets the state go.
func (f *Frozen) Close() { _ = f.snapshot.Close() }
