package faulttest

import (
	"cmp"

	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

// A history is what truly happened in an area, by its journal, beside the calls
// that were made there.
type history struct {
	area     *area
	calls    []*call
	entries  []entry
	position map[string]int // of each write's entry, by id
}

type entry struct {
	node  tree.Node
	write *call
	state registers // afterwards
}

func (tr *trial) checkHistory() {
	e := tr.cluster.Engine(0)
	testkit.OK(tr.t, e.Sync(testkit.Context(tr.t)))
	for _, a := range tr.areas {
		h := tr.readHistory(e.View(), a)
		tr.checkOutcomes(h)
		tr.checkLinearizable(h)
		tr.checkGuardedWrites(h)
		tr.checkWatches(h)
	}
}

func (tr *trial) readHistory(view tree.View, a *area) *history {
	h, writes := &history{area: a, position: map[string]int{}}, map[string]*call{}
	for _, c := range tr.calls.all() {
		if c.area == a {
			h.calls, writes[c.id] = append(h.calls, c), c
		}
	}
	var state registers
	for _, node := range view.Ascend(a.journal(), 0) {
		w := writes[string(node.Data)]
		if w == nil {
			tr.t.Fatalf("nobody wrote %q to %s", node.Data, node.Path)
		}
		if first, repeated := h.position[w.id]; repeated {
			tr.violated(appliedOnce, "%s repeats %s: %v", node.Path, h.entries[first].node.Path, w)
		}
		state, h.position[w.id] = w.after(state), len(h.entries)
		h.entries = append(h.entries, entry{node, w, state})
	}
	return h
}

func (tr *trial) checkOutcomes(h *history) {
	for _, c := range h.calls {
		if c.id == "" {
			continue
		}
		at, applied := h.position[c.id]
		switch {
		case c.outcome == succeeded && !applied:
			tr.violated(durable, "the journal lacks %v", c)
		case c.outcome == succeeded && h.entries[at].node.Created != c.revision:
			tr.violated(appliedOnce, "revision %d was acknowledged, but %d has %v", c.revision, h.entries[at].node.Created, c)
		case applied && (c.outcome == refused || c.outcome == failed):
			tr.violated(notApplied, "the journal has %v", c)
		case applied && c.outcome == unknown:
			tr.tally.add("writes: unknown, and in fact applied")
		}
		tr.tally.add("writes: " + string(cmp.Or(c.outcome, "acknowledged")))
	}
}
