package lock

import (
	"strconv"
	"time"

	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A step is the next transaction of the worker whose turn it is.
type step struct {
	ops    []tree.Op
	size   int        // of the tasks that ops move
	claims *tree.Node // the ready task that ops move to taken, if that is what they do
}

// full keeps a step well within the limits of a transaction.
func (s *step) full() bool {
	return len(s.ops) >= tree.MaxTxnOps/10 || s.size >= tree.MaxDataSize
}

func (s *step) move(task tree.Node, create tree.Op) {
	s.ops = append(s.ops, idOf(task).guard(), tree.Delete(task.Path, tree.AnyVersion), create)
	s.size += len(task.Data) + 3*len(task.Path)
}

// plan returns the next step, or else what to wait for. Tasks that have come back
// or come due are made ready first, so that they compete by their priorities.
func (w *WorkQueue) plan(view tree.View) (step, cue) {
	var next step
	w.planReturns(view, &next)
	due := w.planArrivals(view, &next)
	if len(next.ops) > 0 {
		return next, cue{}
	}
	for task := range view.ChildrenAfter(w.ready, "") {
		next.claims = &task
		next.move(task, tree.Create(child(w.taken, task.Name()), task.Data, tree.ContainerParents()))
		return next, cue{}
	}
	return next, cue{subject: subject{path: w.path, scope: watch.Subtree}, at: due}
}

// planReturns puts back the tasks whose claims have gone. It searches only when
// the counts show that there is one, which takes the end of a worker's session.
func (w *WorkQueue) planReturns(view tree.View, next *step) {
	orphans := count(view, w.taken) - count(view, w.claims)
	for task := range view.ChildrenAfter(w.taken, "") {
		if orphans <= 0 || next.full() {
			return
		}
		if claimed, _ := view.Exists(child(w.claims, task.Name())); !claimed {
			next.move(task, w.putBack(task))
			orphans--
		}
	}
}

func (w *WorkQueue) putBack(task tree.Node) tree.Op {
	return tree.Create(child(w.ready, task.Name()), task.Data, tree.Parents())
}

// planArrivals readies the delayed tasks that are due, and returns when the next is.
func (w *WorkQueue) planArrivals(view tree.View, next *step) time.Time {
	now := time.Now()
	for task := range view.ChildrenAfter(w.delayed, "") {
		name := task.Name()
		if len(name) < 2*keyWidth {
			continue // not a task
		}
		micros, _ := strconv.ParseInt(name[:keyWidth], 16, 64)
		if due := time.UnixMicro(micros); due.After(now) || next.full() {
			return due
		}
		next.move(task, enqueue(w.ready, name[keyWidth:2*keyWidth], task.Data))
	}
	return time.Time{}
}
