package store

import (
	"bytes"
	"context"
	"fmt"

	"github.com/cockroachdb/pebble"
	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/internal/wire"
)

// saveUpdates makes one round of Raft's updates durable with at most one fsync.
func (s *Store) saveUpdates(updates []pb.Update) {
	var batch *pebble.Batch
	var growth uint64
	for i := range updates {
		update := &updates[i]
		shard := s.Shard(update.ShardID)
		if !shard.mustSync(update) {
			shard.noteUpdate(update, false)
			continue
		}
		if batch == nil {
			batch = s.db.NewBatch()
		}
		if !pb.IsEmptySnapshot(update.Snapshot) {
			shard.stateMu.Lock()
			defer shard.stateMu.Unlock()
			shard.installStaged(batch, update.Snapshot.OnDiskIndex)
		}
		growth += shard.writeUpdate(batch, update)
		defer shard.noteUpdate(update, true) // only once it is durable
	}
	if batch != nil {
		s.commitSynced(batch, growth)
	}
}

// mustSync is false for an update that only moves the commit index, which Raft
// can learn again, unless it commits a change of membership.
func (s *Shard) mustSync(update *pb.Update) bool {
	if len(update.EntriesToSave) > 0 || !pb.IsEmptySnapshot(update.Snapshot) {
		return true
	}
	if pb.IsEmptyState(update.State) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return update.Term != s.hard.Term || update.Vote != s.hard.Vote ||
		s.syncedCommit < s.configChange && s.configChange <= update.Commit
}

// writeUpdate returns what the update adds to the shard's tally.
func (s *Shard) writeUpdate(batch *pebble.Batch, update *pb.Update) (growth uint64) {
	s.mu.Lock()
	hard, last := s.hard, s.log.last()
	s.mu.Unlock()
	before := tally(hard, last)
	if !pb.IsEmptyState(update.State) {
		hard = update.State
	}
	_ = batch.Set(key(raftSpace, s.id), pb.MustMarshal(&hard), nil)

	entries := update.EntriesToSave
	if !pb.IsEmptySnapshot(update.Snapshot) {
		s.writeSnapshot(batch, update.Snapshot)
		last = update.Snapshot.Index
		_ = batch.DeleteRange(key(entrySpace, s.id), key(entrySpace, s.id+1), nil)
	} else if len(entries) > 0 && entries[0].Index <= last {
		_ = batch.DeleteRange(key(entrySpace, s.id, entries[0].Index), key(entrySpace, s.id+1), nil)
	}
	for i := range entries {
		s.writeEntry(batch, &entries[i])
		last = entries[i].Index
	}
	return tally(hard, last) - before
}

func (s *Shard) noteUpdate(update *pb.Update, synced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applied = max(s.applied, update.LastApplied)
	if !pb.IsEmptyState(update.State) {
		s.hard = update.State
	}
	if !synced {
		return
	}
	if !pb.IsEmptySnapshot(update.Snapshot) {
		s.snapshot = fileless(update.Snapshot)
		s.log.restart(update.Snapshot.Index)
	}
	for i := range update.EntriesToSave {
		s.noteEntry(&update.EntriesToSave[i])
	}
	s.syncedCommit = s.hard.Commit
	s.saved.Notify()
}

// fileless marks a snapshot as having no file: its state is in the database.
func fileless(snapshot pb.Snapshot) pb.Snapshot {
	return pb.Snapshot{
		ShardID: snapshot.ShardID, Index: snapshot.Index, Term: snapshot.Term, OnDiskIndex: snapshot.OnDiskIndex,
		Membership: snapshot.Membership, Type: pb.OnDiskStateMachine, Dummy: true,
	}
}

func (s *Shard) writeSnapshot(batch *pebble.Batch, snapshot pb.Snapshot) {
	snapshot = fileless(snapshot)
	_ = batch.Set(key(snapshotSpace, s.id), pb.MustMarshal(&snapshot), nil)
}

// saveOwnSnapshot records a snapshot that the shard took of itself.
func (s *Shard) saveOwnSnapshot(snapshot pb.Snapshot) {
	s.stateMu.Lock() // against the installing of a newer one
	defer s.stateMu.Unlock()
	if snapshot.Index <= s.Progress().Snapshot {
		return
	}
	batch := s.store.db.NewBatch()
	s.writeSnapshot(batch, snapshot)
	s.store.commitSynced(batch, 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshot = fileless(snapshot)
}

// AwaitAnnounceable waits until a leader may tell its peers of a commit index.
//
// Dragonboat sends before it saves. A sole voter would so announce entries that
// a power cut can still take back; and a voter that learns of its own removal
// stops, which strands a leader that restarts not knowing it.
func (s *Shard) AwaitAnnounceable(ctx context.Context, commit uint64) error {
	for !s.announceable(commit) {
		saved := s.saved.Next()
		if s.announceable(commit) {
			break
		}
		select {
		case <-saved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *Shard) announceable(commit uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return commit <= s.log.last() && (commit < s.configChange || s.configChange <= s.syncedCommit)
}

func (s *Shard) writeEntry(batch *pebble.Batch, entry *pb.Entry) {
	header := wire.AppendUints(make([]byte, 0, 64),
		entry.Term, uint64(entry.Type), entry.Key, entry.ClientID, entry.SeriesID, entry.RespondedTo)
	k := key(entrySpace, s.id, entry.Index)
	op := batch.SetDeferred(len(k), len(header)+len(entry.Cmd))
	copy(op.Key, k)
	copy(op.Value[copy(op.Value, header):], entry.Cmd)
	_ = op.Finish()
}

// scanEntries visits entries whose Cmd is valid only during the visit.
func (s *Shard) scanEntries(low, high uint64, visit func(pb.Entry) error) error {
	return scan(s.store.db, key(entrySpace, s.id, low), key(entrySpace, s.id, high), func(k, value []byte) error {
		r := wire.NewReader(value)
		entry := pb.Entry{
			Index: lastNumber(k), Term: r.Uint(), Type: pb.EntryType(r.Uint()),
			Key: r.Uint(), ClientID: r.Uint(), SeriesID: r.Uint(), RespondedTo: r.Uint(), Cmd: r.Rest(),
		}
		if err := r.Err(); err != nil {
			return fmt.Errorf("log entry %d: %w", entry.Index, err)
		}
		return visit(entry)
	})
}

// Commands visits the proposals in the log above the stored state, committed or
// not. Each is valid only during the visit.
func (s *Shard) Commands(visit func(command []byte) error) error {
	return s.scanEntries(s.StateIndex()+1, ^uint64(0), func(entry pb.Entry) error {
		if entry.Type != pb.EncodedEntry {
			return nil
		}
		// Dragonboat puts one byte before an uncompressed command.
		return visit(entry.Cmd[1:])
	})
}

// readEntries appends the entries from low up to high, stopping at the first
// that takes their size past limit.
func (s *Shard) readEntries(entries []pb.Entry, low, high, limit uint64) (_ []pb.Entry, size uint64) {
	next := low
	if limit > 0 && s.store.fence.Err() == nil { // with no limit, Raft wants only a term
		err := s.scanEntries(low, high, func(entry pb.Entry) error {
			if entry.Index != next {
				return errEnough
			}
			entry.Cmd = bytes.Clone(entry.Cmd)
			entries, next = append(entries, entry), next+1
			if size += uint64(entry.SizeUpperLimit()); size > limit {
				return errEnough
			}
			return nil
		})
		if s.store.check(err); err == nil {
			return entries, size
		}
	}
	// Raft panics if it cannot read. Nothing leaves a fenced member or is applied
	// there, so until it stops, empty entries of the right terms will do.
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; next < high && s.log.holds(next); next++ {
		entries = append(entries, pb.Entry{Index: next, Term: s.log.term(next)})
	}
	return entries, size
}

func (s *Shard) dropEntriesThrough(index uint64) {
	batch := s.store.db.NewBatch()
	_ = batch.DeleteRange(key(entrySpace, s.id), key(entrySpace, s.id, index+1), nil)
	s.store.commit(batch, pebble.NoSync)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.dropThrough(index)
}
