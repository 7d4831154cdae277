package lease

import (
	"math"
	"time"

	"github.com/paddock/paddock/tree"
)

// A Lapse is a leader's finding that a member has been silent for some time. It
// names the renewal that the leader saw last, so that it does nothing if there
// is a later one, however late it reaches the log.
type Lapse struct {
	Member, Renewal uint64
	Silence         time.Duration
}

// Lapses returns the lapses that would end a session now, and how long it is
// until there can be another. rate is the speed of this member's clock.
func (t *Table) Lapses(rate float64) (lapses []Lapse, next time.Duration) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	next = forever
	for member, h := range t.holders {
		silence := time.Duration(float64(time.Since(h.heard)) * rate)
		if left := h.sessions.shortest() - silence; left > 0 {
			next = min(next, time.Duration(math.Ceil(float64(left)/rate))) // up, or a wait of 0 could repeat
		} else {
			lapses = append(lapses, Lapse{Member: member, Renewal: h.renewal, Silence: silence})
		}
	}
	return lapses, next
}

// Lapsed returns the sessions that a lapse ends.
func (t *Table) Lapsed(lapse Lapse) []tree.SessionID {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if h := t.holders[lapse.Member]; h != nil && h.renewal == lapse.Renewal {
		return h.sessions.upTo(lapse.Silence)
	}
	return nil
}
