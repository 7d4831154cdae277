package lock

import (
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A tally counts the entries at the front of a semaphore's queue, up to its size.
// It is kept from one call to the next, so that a large one is not counted anew.
type tally struct {
	parent tree.Revision // that created the queue's node; numbers are of that one
	asOf   tree.Revision
	next   uint64 // entries with lower numbers are counted, and so have room
	count  int
}

// hasRoom reports whether fewer entries are ahead of c than there are permits.
func (t *tally) hasRoom(c *contender) bool {
	view := c.session.Store().View()
	parent, _ := view.Get(c.path)
	now := view.Revision(c.path)
	// Take the shorter way: through the changes since, or through the holders.
	if t.parent != parent.Created || now-t.asOf > tree.Revision(t.count) || t.deductDepartures(c.session, c.path, now) != nil {
		*t = tally{parent: parent.Created}
	}
	t.asOf = now
	for number, node := range view.Ascend(c.path, t.next) {
		if t.count == c.kind.size {
			break
		} else if _, ok := kindOf(node); ok {
			t.count++
		}
		t.next = number + 1
	}
	return c.number < t.next
}

// deductDepartures replays the member's history up to a revision that it has shown.
func (t *tally) deductDepartures(s *session.Session, path string, through tree.Revision) error {
	if through == t.asOf {
		return nil
	}
	w, err := s.Store().Watch(s.Context(), path, watch.Children, watch.After(t.asOf), watch.Local())
	if err != nil {
		return err
	}
	defer w.Close()
	for pending(w) {
		event, err := w.Next(s.Context())
		if err != nil || event.Revision > through {
			return err
		}
		if node := event.Node; event.Type == watch.Deleted && node.Sequential && node.Number < t.next {
			if _, ok := kindOf(node); ok {
				t.count--
			}
		}
	}
	return nil
}
