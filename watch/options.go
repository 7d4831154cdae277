package watch

import (
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/hub"
	"github.com/paddock/paddock/tree"
)

// The default bounds of a backlog hold over two seconds of 100,000 small writes
// a second. Watchers share the nodes in their backlogs.
const (
	defaultBacklogEvents = 1 << 18
	defaultBacklogBytes  = 64 << 20
)

// An Option adjusts a watch. [Initial], [After] and [From] exclude one another;
// with none of them, a watch carries the changes from now on.
type Option func(settings) settings // by value, so that settings stay off the heap

type settings struct {
	start    hub.Start
	revision tree.Revision
	cursor   Cursor
	backlog  hub.Weight
	local    bool
	err      error
}

// Initial begins with the nodes that exist, parents first, as [Created] events,
// and then one [Synced]. They are read from a frozen view as they are asked for,
// and do not count towards the backlog.
func Initial() Option {
	return func(s settings) settings { return s.startAt(hub.Initial) }
}

// After begins with the first transaction above rev, which may be in the past or
// the future. The scope must lie in one shard; [From] has no such limit.
//
// Suitable revisions are those of a view, of a [Synced] event, and of a later
// event whose More is false. If the member's history does not reach back to rev,
// the watch is refused with [ErrHistoryGone].
func After(rev tree.Revision) Option {
	return func(s settings) settings {
		s.revision = rev
		return s.startAt(hub.AfterRevision)
	}
}

// From begins with the event that a watcher of the same path and scope would
// have delivered next when c was taken from it, on this member or another.
//
// A member keeps about 8 MiB of recent changes, in memory. If they do not reach
// back to c, or part of the scope has been unmounted since, the watch is refused
// with [ErrHistoryGone].
func From(c Cursor) Option {
	return func(s settings) settings {
		s.cursor = c
		return s.startAt(hub.FromPositions)
	}
}

// Local starts from this member's present state, without asking the leader
// whether that is the latest. The watch opens at once, even without a quorum,
// but may begin with changes that other members have already acknowledged.
func Local() Option {
	return func(s settings) settings {
		s.local = true
		return s
	}
}

// Backlog bounds the events that may wait to be read, and the bytes of their
// nodes; past either bound the watcher lags. The defaults are 262,144 events and
// 64 MiB. The largest run of transactions that was applied together is not
// counted, so no single transaction lags a reader that keeps up.
func Backlog(events, bytes int) Option {
	return func(s settings) settings {
		if events <= 0 || bytes <= 0 {
			s.err = fmt.Errorf("watch: Backlog(%d, %d): both bounds must be positive", events, bytes)
		}
		s.backlog = hub.Weight{Events: events, Bytes: bytes}
		return s
	}
}

func (s settings) startAt(start hub.Start) settings {
	if s.start != hub.Now && s.start != start {
		s.err = errors.New("watch: Initial, After and From exclude one another")
	}
	s.start = start
	return s
}

func settingsOf(opts []Option) settings {
	s := settings{backlog: hub.Weight{Events: defaultBacklogEvents, Bytes: defaultBacklogBytes}}
	for _, opt := range opts {
		s = opt(s)
	}
	return s
}

func (s settings) request(scope hub.Scope) (hub.Request, error) {
	if s.err != nil {
		return hub.Request{}, s.err
	}
	if scope.Reach > hub.Subtree {
		return hub.Request{}, fmt.Errorf("watch: unknown %v", Scope(scope.Reach))
	}
	positions, err := s.cursor.positions(scope)
	return hub.Request{Scope: scope, Bound: s.backlog, Start: s.start, Revision: s.revision, Positions: positions}, err
}
