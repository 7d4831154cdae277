package store

import (
	"errors"

	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/raftio"
	pb "github.com/lni/dragonboat/v4/raftpb"
)

// LogDB presents the store to Dragonboat, which panics at any error from it and
// so is given none.
func (s *Store) LogDB() config.LogDBFactory { return logDB{s} }

type logDB struct{ store *Store }

func (l logDB) Create(config.NodeHostConfig, config.LogDBCallback, []string, []string) (raftio.ILogDB, error) {
	return l, nil
}

func (logDB) Name() string         { return "paddock" }
func (logDB) BinaryFormat() uint32 { return raftio.PlainLogDBBinVersion }
func (logDB) Close() error         { return nil } // the store outlives Dragonboat

func (l logDB) SaveRaftState(updates []pb.Update, _ uint64) error {
	l.store.saveUpdates(updates)
	return nil
}

func (l logDB) ReadRaftState(shardID, _, snapshotIndex uint64) (raftio.RaftState, error) {
	s := l.store.Shard(shardID)
	s.mu.Lock()
	defer s.mu.Unlock()
	if pb.IsEmptyState(s.hard) {
		return raftio.RaftState{}, raftio.ErrNoSavedLog
	}
	return raftio.RaftState{State: s.hard, FirstIndex: snapshotIndex + 1, EntryCount: s.log.last() - snapshotIndex}, nil
}

// readLimit keeps one read for a lagging peer from holding up the Raft worker.
const readLimit = 2 << 20

func (l logDB) IterateEntries(entries []pb.Entry, size, shardID, _, low, high, maxSize uint64) ([]pb.Entry, uint64, error) {
	entries, read := l.store.Shard(shardID).readEntries(entries, low, high, min(maxSize, readLimit))
	if read > readLimit {
		read = max(read, maxSize+1) // the only reason for a short read that Dragonboat accepts
	}
	return entries, size + read, nil
}

func (l logDB) RemoveEntriesTo(shardID, _, index uint64) error {
	l.store.Shard(shardID).dropEntriesThrough(index)
	return nil
}

// CompactEntriesTo leaves it to Pebble to reclaim the space.
func (logDB) CompactEntriesTo(_, _, _ uint64) (<-chan struct{}, error) {
	done := make(chan struct{})
	close(done)
	return done, nil
}

func (l logDB) SaveSnapshots(updates []pb.Update) error {
	for i := range updates {
		l.store.Shard(updates[i].ShardID).saveOwnSnapshot(updates[i].Snapshot)
	}
	return nil
}

func (l logDB) GetSnapshot(shardID, _ uint64) (pb.Snapshot, error) {
	s := l.store.Shard(shardID)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshot, nil
}

// GetBootstrapInfo says that every replica joins: founders do so with a seeded
// snapshot that names them.
func (logDB) GetBootstrapInfo(_, _ uint64) (pb.Bootstrap, error) {
	return pb.Bootstrap{Join: true, Type: pb.OnDiskStateMachine}, nil
}

// The rest serves parts of Dragonboat that Paddock does not call.

func (logDB) ListNodeInfo() ([]raftio.NodeInfo, error)            { return nil, errors.ErrUnsupported }
func (logDB) SaveBootstrapInfo(_, _ uint64, _ pb.Bootstrap) error { return errors.ErrUnsupported }
func (logDB) RemoveNodeData(_, _ uint64) error                    { return errors.ErrUnsupported }
func (logDB) ImportSnapshot(pb.Snapshot, uint64) error            { return errors.ErrUnsupported }
