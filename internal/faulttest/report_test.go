package faulttest

import (
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A tally counts what the trials did, to show that they do enough.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func newTally() *tally { return &tally{counts: map[string]int{}} }

func (t *tally) add(what string) { t.addMany(what, 1) }

func (t *tally) addMany(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what] += n
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var b strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&b, "%8d %s\n", t.counts[what], what)
	}
	return b.String()
}

// A logbook holds the members' logs and the faults, in one order.
type logbook struct{ lines list[string] }

func (l *logbook) Write(line []byte) (int, error) {
	l.lines.add(string(line))
	return len(line), nil
}

func (l *logbook) String() string { return strings.Join(l.lines.all(), "") }

func (l *logbook) logger() *slog.Logger {
	start := time.Now()
	sinceStart := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.String("t", fmt.Sprintf("%.3f", a.Value.Time().Sub(start).Seconds()))
		}
		return a
	}
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: sinceStart}))
}

var newLeader = regexp.MustCompile(`new leader.* term=(\d+)`)

func (l *logbook) count(t *tally) {
	text, terms := l.String(), map[string]bool{}
	for _, match := range newLeader.FindAllStringSubmatch(text, -1) {
		terms[match[1]] = true
	}
	t.addMany("elections in the root shard, after the first", len(terms)-1)
	t.addMany("snapshots installed", strings.Count(text, "caught up by snapshot"))
}
