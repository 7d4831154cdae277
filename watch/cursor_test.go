package watch_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

var megabyte = strings.Repeat("x", tree.MaxDataSize)

func (m *member) historyGone(path string, start watch.Option) bool {
	w, err := m.Watch(m.t.Context(), path, watch.Node, start)
	if err == nil {
		w.Close()
	}
	return errors.Is(err, watch.ErrHistoryGone) && errors.Is(err, watch.ErrLagged)
}

func TestResumingAtTheEdgeOfHistory(t *testing.T) {
	for name, forget := range map[string]func(*member){
		"trimmed": func(m *member) { m.write(put("/filler", megabyte)) },
		"restarted": func(m *member) {
			m.Hub = newMember(t).Hub
			m.reset(znode.RootShard)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMember(t)
			m.write(put("/a", megabyte))
			deleted := m.write(remove("/a"))
			for range 7 { // until the deletion, and no more, is forgotten
				forget(m)
				if !m.historyGone("/a", watch.After(deleted-1)) {
					events, _ := drain(m.watch("/a", watch.Node, watch.After(deleted-1)))
					if len(events) != 1 || events[0].Type != watch.Deleted {
						t.Fatalf("%d events, want the deletion", len(events))
					}
				}
			}
			if !m.historyGone("/a", watch.After(deleted-1)) {
				t.Error("resumed from before the history")
			}
			m.write(put("/b", ""))
			m.write(put("/a", "again"))
			expect(t, m.watch("/a", watch.Node, watch.After(deleted)), "Created /a=again")
			expect(t, m.watch("/a", watch.Node, watch.After(deleted+1)), "Created /a=again")
		})
	}
}

func TestResumingOnALaggingMember(t *testing.T) {
	log := [][]tree.Op{{put("/a", "1")}, {put("/a", "2")}, {put("/a", "3"), put("/a", "4")}, {put("/a", "5")}}
	ahead, behind := newMember(t), newMember(t)
	ahead.write(log[0]...)
	second := ahead.write(log[1]...)
	w := ahead.watch("/a", watch.Node)
	ahead.write(log[2]...)
	_, _, err := poll(w)
	ahead.must(err)

	after, from := behind.watch("/a", watch.Node, watch.After(second)), behind.watch("/a", watch.Node, watch.From(w.Cursor()))
	for _, txn := range log[:2] {
		behind.write(txn...)
		if got, want := from.Cursor().String(), w.Cursor().String(); got != want {
			t.Errorf("the cursor moved from %s to %s", want, got)
		}
	}
	behind.write(log[2]...)
	behind.write(log[3]...)
	expect(t, after, "Changed /a=3 +", "Changed /a=4", "Changed /a=5")
	expect(t, from, "Changed /a=4", "Changed /a=5")
}

func TestCursorFromBeforeARestoreIsRefused(t *testing.T) {
	m, restored := newMember(t), newMember(t)
	m.write(put("/a", ""))
	restored.trees[znode.RootShard].Raise(1 << 50)
	restored.reset(znode.RootShard)
	if !restored.historyGone("/a", watch.From(m.watch("/a", watch.Node).Cursor())) {
		t.Error("resumed across a restore")
	}
}

func TestQuietWatchersCursorKeepsUp(t *testing.T) {
	m := newMember(t)
	w := m.watch("/a", watch.Node)
	old := w.Cursor()
	for range 10 {
		m.write(put("/filler", megabyte))
	}
	w.Close()
	m.write(put("/a", "1"))
	if !m.historyGone("/a", watch.From(old)) {
		t.Error("the old cursor still resumes")
	}
	expect(t, m.watch("/a", watch.Node, watch.From(w.Cursor())), "Created /a=1")
}

func TestCursorDuringInitialDemandsAFreshStart(t *testing.T) {
	m := newMember(t)
	w := m.watch("/", watch.Node, watch.Initial())
	if c := w.Cursor(); !c.IsZero() || !m.historyGone("/", watch.From(c)) {
		t.Errorf("cursor %q resumes", c)
	}
}

func TestAfterZeroReplaysANewTree(t *testing.T) {
	m := newMember(t)
	m.write(put("/a", "1"))
	expect(t, m.watch("/", watch.Subtree, watch.After(0)), "Created /a=1")
}

func FuzzCursorText(f *testing.F) {
	m := newMember(f)
	m.write(put("/a", ""), put("/b", ""))
	for _, text := range []string{m.watch("/", watch.Subtree).Cursor().String(), "", "!", "Ag", "AQH_"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var c, again watch.Cursor
		if c.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(c.String())); err != nil || again.String() != c.String() {
			t.Errorf("%q came back as %q, %v", c, again, err)
		}
		if w, err := m.Watch(t.Context(), "/", watch.Subtree, watch.From(c)); err == nil {
			w.Close()
		}
	})
}
