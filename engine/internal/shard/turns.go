package shard

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/replication"
)

// Turns make optimistic updates fair among members. Left alone, the one nearest
// the leader would win every race. But all members apply a losing update too, so
// all know who is owed a turn, and wait for it. This is courtesy, not state.
type Turns struct {
	mu      sync.Mutex
	owed    map[string][]replication.MemberID // by path, in order of losing
	changed notify.Broadcast
}

const (
	// turnTimeout is how long a member that has given up holds back the others.
	turnTimeout = 100 * time.Millisecond
	maxContests = 4096
)

// note records how a member's update of a path went.
func (t *Turns) note(path string, member replication.MemberID, lost bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch queue := t.owed[path]; {
	case lost && !slices.Contains(queue, member):
		if t.owed == nil || len(t.owed) >= maxContests {
			t.owed = map[string][]replication.MemberID{}
		}
		t.owed[path] = append(queue, member)
	case !lost && len(queue) > 0:
		if t.owed[path] = slices.DeleteFunc(queue, func(m replication.MemberID) bool { return m == member }); len(t.owed[path]) == 0 {
			delete(t.owed, path)
		}
		t.changed.Notify()
	}
}

func (t *Turns) first(path string) (member replication.MemberID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if queue := t.owed[path]; len(queue) > 0 {
		member = queue[0]
	}
	return member
}

// Await returns when no other member is ahead of self at a path, or ctx has ended.
func (t *Turns) Await(ctx context.Context, path string, self replication.MemberID) {
	var ahead replication.MemberID
	var deadline time.Time
	for ctx.Err() == nil {
		changed := t.changed.Next()
		switch first := t.first(path); {
		case first == 0 || first == self:
			return
		case first != ahead:
			ahead, deadline = first, time.Now().Add(turnTimeout)
		case time.Now().After(deadline):
			t.note(path, ahead, false)
		default:
			backoff.Sleep(ctx, time.Until(deadline), changed)
		}
	}
}
