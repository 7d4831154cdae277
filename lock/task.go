package lock

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/paddock/paddock/internal/outcome"
	"github.com/paddock/paddock/tree"
)

// A Task is a worker's claim on one item of a [WorkQueue]. End it with
// [Task.Complete] or [Task.Release]. It is safe for concurrent use.
//
// A task whose worker is lost runs again. Only what is written with Complete
// happens exactly once.
type Task struct {
	Data []byte // as it was put; the worker's own

	claim   *Grant
	discard []tree.Op // deletes it from among the taken
	putBack tree.Op
}

func newTask(w *WorkQueue, task, claim tree.Node) *Task {
	taken := nodeID{child(w.taken, task.Name()), claim.Created}
	return &Task{
		Data:    bytes.Clone(task.Data),
		claim:   newGrant(w.session, idOf(claim), nil),
		discard: []tree.Op{taken.guard(), tree.Delete(taken.path, tree.AnyVersion)},
		putBack: w.putBack(task),
	}
}

// Context returns a context that lasts as long as the claim. See [Grant.Context].
func (t *Task) Context() context.Context { return t.claim.Context() }

// Token returns a fencing token, which rises with each claim. See [Grant.Token].
func (t *Task) Token() uint64 { return t.claim.Token() }

// Guard returns an operation that fails its transaction, with [tree.ErrFenced],
// once another worker can have the task.
func (t *Task) Guard() tree.Op { return t.claim.Guard() }

// Complete removes the task for good, in one transaction with ops, unless the claim
// has been lost. If one of ops fails, the task goes back to the queue. Either way
// the claim ends, as by [Grant.Unlock]; on one that was ended before, Complete
// applies nothing and fails with [ErrReleased].
//
// If ctx or the session ends first, the error matches engine.ErrUnknownOutcome: the
// task is then either complete with ops applied, or back in the queue without. Leave
// the data of ops unchanged then.
func (t *Task) Complete(ctx context.Context, ops ...tree.Op) error {
	ops = slices.Concat(ops, t.discard)
	held := t.claim.ctx.Err() == nil
	first, err := t.claim.end(ctx, func() error {
		_, err := remove(t.claim.session, t.claim.entry, ops...)
		if err != nil {
			_ = t.giveBack()
		}
		return err
	})
	if !first {
		return context.Cause(t.claim.ctx)
	}
	if _, refused := errors.AsType[*tree.OpError](err); err != nil && held && !refused && !errors.Is(err, ErrLost) {
		return outcome.Unknown(err)
	}
	return err
}

// Release ends the claim, as [Grant.Unlock] does, and puts the task back in its
// place. After [Task.Complete] it changes nothing, so it may be deferred.
func (t *Task) Release(ctx context.Context) error {
	_, err := t.claim.end(ctx, t.giveBack)
	return err
}

func (t *Task) giveBack() error {
	_, err := remove(t.claim.session, t.claim.entry, append(slices.Clip(t.discard), t.putBack)...)
	if err != nil {
		return t.claim.release() // the next worker puts back what has no claim
	}
	return nil
}
