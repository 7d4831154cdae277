package shard

import (
	"cmp"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/replication"
)

// timers know when each of a shard's TTL nodes is due. Every member times them,
// on its monotonic clock, from when it applied their last write; so a new leader
// restarts none, and no wall clock matters.
type timers struct {
	sooner notify.Bell

	mu       sync.Mutex
	snapshot *znode.Snapshot
	due      map[string]time.Time
	queue    *btree.BTreeG[timer] // leaves out those that are due but have children
}

type timer struct {
	due  time.Time
	path string
}

func newTimers(sooner notify.Bell) *timers {
	return &timers{sooner: sooner, due: map[string]time.Time{}, queue: btree.NewG(16, func(a, b timer) bool {
		return cmp.Or(a.due.Compare(b.due), strings.Compare(a.path, b.path)) < 0
	})}
}

func (t *timers) reload(snapshot *znode.Snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.snapshot = snapshot
	clear(t.due)
	t.queue.Clear(false)
	for record := range snapshot.Expiring() {
		t.set(record.Path, time.Now().Add(record.TTL()))
	}
}

func (t *timers) follow(snapshot *znode.Snapshot, changes []znode.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.snapshot = snapshot
	for _, change := range changes {
		record := change.Record
		if record.TTL() > 0 {
			t.queue.Delete(timer{t.due[record.Path], record.Path})
			if delete(t.due, record.Path); change.Kind != znode.Deleted {
				t.set(record.Path, time.Now().Add(record.TTL()))
			}
		}
		if change.Kind == znode.Deleted && len(t.due) > 0 {
			parent := path.Dir(record.Path)
			if due, timed := t.due[parent]; timed {
				t.set(parent, due)
			}
		}
	}
}

func (t *timers) set(path string, due time.Time) {
	t.due[path] = due
	t.queue.ReplaceOrInsert(timer{due, path})
	if first, _ := t.queue.Min(); first.path == path {
		t.sooner.Ring()
	}
}

// maxExpiries bounds one command, so that other writes get their turn.
const maxExpiries = 1000

// ExpireNodes returns the command that deletes a shard's TTL nodes that are due,
// or else nil and how long it is until one can be.
func (s *State) ExpireNodes(shard replication.ShardID) (command []byte, next time.Duration) {
	s.mu.Lock()
	t := s.timers[shard]
	s.mu.Unlock()
	next = time.Hour
	if t == nil {
		return nil, next
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var parents []timer
	count := 0
	t.queue.Ascend(func(timed timer) bool {
		if left := time.Until(timed.due); left > 0 {
			next = left
			return false
		}
		if record := t.snapshot.Record(timed.path); record.NumChildren() > 0 {
			parents = append(parents, timed)
		} else {
			command = wire.AppendUints(wire.AppendBytes(command, timed.path), uint64(record.Modified()))
			count++
		}
		return count < maxExpiries
	})
	for _, parent := range parents {
		t.queue.Delete(parent) // until it loses a child
	}
	if count == 0 {
		return nil, next
	}
	return append([]byte{expireNodesCommand}, command...), 0
}
