package faulttest

import (
	"slices"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/backoff"
)

// pauses are the times at which this process's timers ran late. A holder is
// promised the first word of its loss only while they do not, and on an
// overloaded machine they do. Tokens and guards are checked regardless.
type pauses struct{ seen list[pause] }

type pause struct {
	end    time.Time
	length time.Duration
}

const pulse = 5 * time.Millisecond

func watchPauses(t *testing.T) *pauses {
	p := &pauses{}
	go func() {
		for last := time.Now(); backoff.Sleep(t.Context(), pulse, nil); last = time.Now() {
			if late := time.Since(last) - pulse; late > pulse {
				p.seen.add(pause{time.Now(), late})
			}
		}
	}()
	return p
}

// lately reports whether a pause of some length has only just ended.
func (p *pauses) lately(length time.Duration) bool {
	since := time.Now().Add(-shortTTL / 8)
	time.Sleep(4 * pulse) // for one that is yet to be noted
	return slices.ContainsFunc(p.seen.all(), func(s pause) bool { return s.end.After(since) && s.length >= length })
}

// violatedUnlessPaused is for a promise that rests on the holder's timer.
func (tr *trial) violatedUnlessPaused(p promise, format string, args ...any) {
	if tr.pauses.lately(tr.plan.margin()) {
		tr.tally.add("excused by a pause of the process: " + string(p))
	} else {
		tr.violated(p, format, args...)
	}
}
