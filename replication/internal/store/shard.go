package store

import (
	"fmt"
	"sync"

	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/internal/wire"
)

// A Shard is one Raft group's log and state. On disk, at every moment,
//
//	snapshot.OnDiskIndex <= state.index <= log.last()
//
// and the log has every entry above snapshot.Index.
type Shard struct {
	store *Store
	id    uint64

	// stateMu is held from deciding on a change of state until it is written.
	stateMu sync.Mutex
	state   stateMark
	staged  []uint64   // whole generations that await their snapshot
	stageMu sync.Mutex // held while a generation is being written

	mu sync.Mutex
	raftState
	saved notify.Broadcast
}

// raftState is what Raft asks about too often to read from the database.
type raftState struct {
	log          logIndex
	hard         pb.State
	snapshot     pb.Snapshot
	applied      uint64 // as Dragonboat last reported
	syncedCommit uint64
	configChange uint64 // the index of the newest one
}

// Progress is how far a shard has come, as indexes into its log.
type Progress struct {
	Snapshot, Applied, Commit, Last uint64
	// LogBytes is the size of the log, and NewBytes of its part above Snapshot.
	LogBytes, NewBytes uint64
}

// Progress reports how far the shard has come.
func (s *Shard) Progress() Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Progress{
		Snapshot: s.snapshot.Index, Applied: s.applied, Commit: s.hard.Commit, Last: s.log.last(),
		LogBytes: s.log.bytesAfter(0), NewBytes: s.log.bytesAfter(s.snapshot.Index),
	}
}

// IndexBeforeTail returns the lowest index above which the log takes at most
// size bytes.
func (s *Shard) IndexBeforeTail(size uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.beforeTail(size)
}

// Seed starts an empty shard from the state staged at SeedIndex, as if its
// voters had agreed on a snapshot there. With no log before it, replicas that
// join later get that state too.
func (s *Shard) Seed(voters map[uint64]string) {
	s.store.saveUpdates([]pb.Update{{
		ShardID: s.id,
		State:   pb.State{Term: 1, Commit: SeedIndex},
		Snapshot: pb.Snapshot{
			ShardID: s.id, Index: SeedIndex, OnDiskIndex: SeedIndex, Term: 1, Type: pb.OnDiskStateMachine,
			Membership: pb.Membership{ConfigChangeId: SeedIndex, Addresses: voters},
		},
	}})
}

// SeedIndex is the index of every shard's first state.
const SeedIndex = 1

// Wipe durably empties the shard. Raft must not be using it.
func (s *Shard) Wipe() {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	batch := s.store.db.NewBatch()
	for _, space := range []byte{entrySpace, raftSpace, snapshotSpace, appliedSpace, stateSpace} {
		_ = batch.DeleteRange(key(space, s.id), key(space, s.id+1), nil)
	}
	s.mu.Lock()
	former := tally(s.hard, s.log.last())
	s.raftState = raftState{}
	s.mu.Unlock()
	s.state, s.staged = stateMark{}, nil
	s.store.commitSynced(batch, -former)
}

func (s *Shard) load() error {
	db := s.store.db
	if err := get(db, key(raftSpace, s.id), s.hard.Unmarshal); err != nil {
		return err
	}
	if err := get(db, key(snapshotSpace, s.id), s.snapshot.Unmarshal); err != nil {
		return err
	}
	if err := get(db, key(appliedSpace, s.id), s.state.decode); err != nil {
		return err
	}
	s.log.restart(s.snapshot.Index)
	err := s.scanEntries(s.snapshot.Index+1, ^uint64(0), func(entry pb.Entry) error {
		if entry.Index != s.log.last()+1 {
			return fmt.Errorf("the log has a gap after entry %d", s.log.last())
		}
		s.noteEntry(&entry)
		return nil
	})
	if err != nil {
		return err
	}
	// A commit index is rarely synced for its own sake, but all that was applied
	// was committed.
	s.hard.Commit = max(s.hard.Commit, s.snapshot.Index, s.state.index)
	s.syncedCommit, s.applied = s.hard.Commit, s.state.index
	if s.state.index < s.snapshot.OnDiskIndex || s.hard.Commit > s.log.last() {
		return fmt.Errorf("state at %d, snapshot at %d and commit at %d do not fit a log that ends at %d",
			s.state.index, s.snapshot.OnDiskIndex, s.hard.Commit, s.log.last())
	}
	return s.dropStrayGenerations()
}

func (s *Shard) noteEntry(entry *pb.Entry) {
	s.log.put(entry)
	if entry.Type == pb.ConfigChangeEntry {
		s.configChange = entry.Index
	}
}

// stateMark says which of a shard's generations of state is in force, and the
// index that it has reached. A generation is named for its first index.
type stateMark struct{ generation, index uint64 }

func (m stateMark) encode() []byte { return wire.AppendUints(nil, m.generation, m.index) }

func (m *stateMark) decode(value []byte) error {
	r := wire.NewReader(value)
	m.generation, m.index = r.Uint(), r.Uint()
	return r.End()
}
