package faulttest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/tree"
)

// A caller is one goroutine of an application, on one run of a member.
type caller struct {
	*trial
	engine *engine.Engine
	member string
	rand   *rand.Rand
}

func (tr *trial) newCaller(e *engine.Engine, member string) *caller {
	return &caller{trial: tr, engine: e, member: member, rand: tr.newRand()}
}

func (tr *trial) startCallers(e *engine.Engine, member string) {
	for _, job := range []func(*caller){
		(*caller).useRegisters, (*caller).useRegisters, (*caller).useRegisters, (*caller).holdSession, (*caller).remount,
	} {
		tr.callers.Go(func() { tr.newCaller(e, member).repeat(tr.working, job) })
	}
	tr.watchers.Go(func() { tr.newCaller(e, member).repeat(tr.watching, (*caller).watch) })
}

func (c *caller) repeat(ctx context.Context, job func(*caller)) {
	for c.engine.Err() == nil && backoff.Sleep(ctx, between(c.rand, 0, 40), nil) {
		job(c)
	}
}

// impatiently returns a context that may end in the middle of a healthy call, in
// the middle of a fault, or only after it.
func (c *caller) impatiently() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.working, pick(c.rand,
		time.Duration(c.rand.IntN(2000))*time.Microsecond, between(c.rand, 20, 300), between(c.rand, 20, 300), between(c.rand, 300, 2000)))
}

// expect checks that a call failed, if it did, for a reason that it can have.
func (c *caller) expect(what string, err error, reasons ...error) {
	if stopped := c.engine.Err(); stopped != nil {
		reasons = append(reasons, stopped)
	}
	if err != nil && !isAny(err, append(reasons, context.Canceled, context.DeadlineExceeded, engine.ErrClosed)...) {
		c.violated(knownErrors, "%s on %s: %v", what, c.member, err)
	}
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func (c *caller) useRegisters() {
	ctx, cancel := c.impatiently()
	defer cancel()
	a, one := pick(c.rand, c.openAreas()...), c.rand.IntN(registerCount)
	switch c.rand.IntN(7) {
	case 0, 1:
		c.get(ctx, a, one)
	case 2:
		c.syncAndView(ctx, a)
	case 3, 4:
		c.write(ctx, &call{area: a, sets: []int{one}})
	case 5: // compare and set
		c.write(ctx, &call{area: a, sets: []int{one}, premise: c.premise(a, one)})
	case 6:
		c.write(ctx, &call{area: a, sets: []int{0, 1}, premise: c.premise(a, one)})
	}
}

// premise is that a register is as the member's view, which may lag, has it.
func (c *caller) premise(a *area, i int) map[int]register {
	node, _ := c.engine.View().Get(a.register(i))
	return map[int]register{i: registerOf(node)}
}

func (c *caller) get(ctx context.Context, a *area, i int) {
	start := c.now()
	node, err := c.engine.Get(ctx, a.register(i))
	if c.expect("Get", err, tree.ErrNoNode); err == nil || errors.Is(err, tree.ErrNoNode) {
		c.calls.add(&call{area: a, member: c.member, start: start, end: c.now(), saw: map[int]register{i: registerOf(node)}})
	}
}

func (c *caller) syncAndView(ctx context.Context, a *area) {
	start := c.now()
	err := c.engine.Sync(ctx)
	if c.expect("Sync", err); err != nil {
		return
	}
	view, saw := c.engine.View(), map[int]register{}
	for i := range registerCount {
		node, _ := view.Get(a.register(i))
		saw[i] = registerOf(node)
	}
	c.calls.add(&call{area: a, member: c.member, start: start, end: c.now(), saw: saw})
}

// write makes the transaction that w describes, and fills in what came of it.
func (c *caller) write(ctx context.Context, w *call) {
	w.member, w.start = c.member, c.now()
	w.id = strconv.FormatInt(w.start, 10)
	// The entry comes first, so that a failed check has something to undo.
	ops := []tree.Op{tree.Create(w.area.journal()+"/", []byte(w.id), tree.Sequential(), tree.Parents())}
	for _, i := range w.sets {
		ops = append(ops, tree.Put(w.area.register(i), []byte(w.id)))
	}
	if w.guard != nil {
		ops = append(ops, w.guard.grant.Guard())
	}
	for i, r := range w.premise {
		ops = slices.Insert(ops, 1, r.check(w.area.register(i)))
	}
	nodes, err := c.engine.Multi(ctx, ops...)
	w.end, w.err = c.now(), err
	switch {
	case err == nil:
		w.revision, w.saw = nodes[0].Created, map[int]register{}
		for n, i := range w.sets {
			w.saw[i] = registerOf(nodes[1+len(w.premise)+n])
		}
	case errors.Is(err, engine.ErrUnknownOutcome):
		w.outcome = unknown
	case w.premise != nil && isAny(err, tree.ErrBadVersion, tree.ErrNodeExists, tree.ErrNoNode):
		w.outcome = refused
	default:
		w.outcome = failed
		c.expect("Multi", err, tree.ErrFenced)
	}
	c.calls.add(w)
}

// remount mounts or unmounts a path that locks come and go under.
func (c *caller) remount() {
	if !backoff.Sleep(c.working, between(c.rand, 0, 500), nil) {
		return
	}
	ctx, cancel := c.impatiently()
	defer cancel()
	name, change := "Mount", c.engine.Mount
	if node, _ := c.engine.View().Get(fickleRoot); node.MountPoint {
		name, change = "Unmount", c.engine.Unmount
	}
	err := change(ctx, fickleRoot)
	if c.expect(name, err, tree.ErrNodeExists, tree.ErrNoNode, tree.ErrNotEmpty, engine.ErrNotMounted); err == nil {
		c.tally.add("completed: " + name)
	}
}
