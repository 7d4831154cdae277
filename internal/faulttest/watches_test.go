package faulttest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A watchRun is what one watcher delivered, followed by what those did that
// resumed from its cursor.
type watchRun struct {
	path       string
	members    []string
	start, end int64 // of the first call to Watch

	initial  bool
	synced   bool
	listing  []tree.Node
	events   []watch.Event
	complete bool // it was there to the end of the history
}

// watch follows one area, or the whole tree, and then resumes on other members.
func (c *caller) watch() {
	run := &watchRun{path: pick(c.rand, "/", pick(c.rand, c.areas...).data(), pick(c.rand, c.openAreas()...).data()), start: c.now()}
	var opts []watch.Option
	if run.initial = c.rand.IntN(2) == 0; run.initial {
		opts = append(opts, watch.Initial())
	}
	w, err := c.engine.Watch(c.watching, run.path, watch.Subtree, opts...)
	if c.expect("Watch", err); err != nil {
		return
	}
	run.end = c.now()
	c.watches.add(run)
	for on := c; ; c.tally.add("watches resumed from a cursor") {
		on.follow(w, run)
		if w.Close(); c.watching.Err() != nil || c.rand.IntN(4) == 0 {
			return
		}
		i := c.rand.IntN(len(c.cluster.Engines()))
		on = c.newCaller(c.cluster.Engine(i), c.cluster.Name(i))
		w, err = on.engine.Watch(c.watching, run.path, watch.Subtree, watch.From(w.Cursor()))
		if on.expect("Watch", err, watch.ErrHistoryGone); err != nil {
			return
		}
	}
}

func (c *caller) follow(w *watch.Watcher, run *watchRun) {
	run.members = append(run.members, c.member)
	ctx, cancel := context.WithTimeout(c.watching, between(c.rand, 50, 2500))
	defer cancel()
	var err error
	for err == nil {
		err = run.take(ctx, w)
	}
	if c.watching.Err() != nil && errors.Is(err, ctx.Err()) {
		err = c.drain(w, run)
	}
	if c.expect("Next", err, watch.ErrLagged); errors.Is(err, watch.ErrLagged) {
		c.tally.add("watchers lagged")
	}
}

// drain takes the last events, once nobody writes any more.
func (c *caller) drain(w *watch.Watcher, run *watchRun) error {
	ctx, cancel := patiently()
	defer cancel()
	err := c.engine.Sync(ctx)
	for err == nil && !run.complete {
		select {
		case <-w.Ready():
			err = run.take(ctx, w)
		default:
			run.complete = true
		}
	}
	return err
}

func (run *watchRun) take(ctx context.Context, w *watch.Watcher) error {
	switch event, err := w.Next(ctx); {
	case err != nil:
		return err
	case event.Type == watch.Synced:
		run.synced = true
	case run.initial && !run.synced:
		run.listing = append(run.listing, event.Node)
	default:
		run.events = append(run.events, event)
	}
	return nil
}

// A change is the part of an event that the journal can vouch for.
type change struct {
	kind     watch.EventType
	path     string
	content  register
	revision tree.Revision
}

func (h *history) changesOf(e entry) []change {
	changes := []change{{watch.Created, e.node.Path, registerOf(e.node), e.node.Created}}
	for _, i := range e.write.sets {
		kind := watch.Changed
		if e.state[i].writes == 1 {
			kind = watch.Created
		}
		changes = append(changes, change{kind, h.area.register(i), e.state[i], e.node.Created})
	}
	return changes
}

func (tr *trial) checkWatches(h *history) {
	for _, run := range tr.watches.all() {
		if run.path != "/" && run.path != h.area.data() || run.initial && !run.synced {
			continue
		}
		var seen []change
		for _, event := range run.events {
			if h.area.records(event.Node.Path) {
				seen = append(seen, change{event.Type, event.Node.Path, registerOf(event.Node), event.Revision})
			}
		}
		tr.tally.addMany("watch events checked", len(seen))
		if err := h.checkRun(run, seen); err != nil {
			tr.violated(unbroken, "in %s, the watch of %s on %v %v", h.area.root, run.path, run.members, err)
		}
	}
}

func (h *history) checkRun(run *watchRun, seen []change) error {
	earliest, latest := h.bounds(run)
	first := latest
	if run.initial {
		var err error
		if first, err = h.listed(run.listing); err != nil {
			return err
		}
	} else if len(seen) > 0 {
		first = slices.IndexFunc(h.entries, func(e entry) bool { return e.node.Created == seen[0].revision })
	}
	if first < earliest || first > latest {
		return fmt.Errorf("begins at entry %d, not from %d to %d", first, earliest, latest)
	}
	var due []change
	for _, e := range h.entries[first:] {
		due = append(due, h.changesOf(e)...)
	}
	for i, got := range seen {
		if i == len(due) || got != due[i] {
			return fmt.Errorf("has %v as change %d, where the history goes on with %v", got, i, due[i:min(i+1, len(due))])
		}
	}
	if run.complete && len(seen) < len(due) {
		return fmt.Errorf("never delivered %v", due[len(seen)])
	}
	return nil
}

// bounds returns the entries at which a run may begin: after every write that was
// acknowledged before Watch was called, and before any made after it returned.
func (h *history) bounds(run *watchRun) (earliest, latest int) {
	latest = len(h.entries)
	for i, e := range h.entries {
		if e.write.outcome == succeeded && e.write.end < run.start {
			earliest = i + 1
		}
		if e.write.start > run.end {
			latest = min(latest, i)
		}
	}
	return earliest, latest
}

// listed returns how many entries a listing has, if it shows the area as it then was.
func (h *history) listed(listing []tree.Node) (int, error) {
	var got, want registers
	count := 0
	for _, node := range listing {
		switch {
		case !h.area.records(node.Path):
		case node.Path == h.area.register(0):
			got[0] = registerOf(node)
		case node.Path == h.area.register(1):
			got[1] = registerOf(node)
		case count == len(h.entries) || registerOf(node) != registerOf(h.entries[count].node):
			return 0, fmt.Errorf("lists %s = %q as entry %d", node.Path, node.Data, count)
		default:
			want = h.entries[count].state
			count++
		}
	}
	if got != want {
		return 0, fmt.Errorf("lists registers %v beside %d entries, which make them %v", got, count, want)
	}
	return count, nil
}
