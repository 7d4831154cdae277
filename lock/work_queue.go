package lock

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// A WorkQueue hands each task to one worker at a time, highest priority first and
// otherwise in order of arrival. A task stays until a worker completes it: if the
// worker's session ends first, it goes back to its place. Workers are served in
// order, and a new task wakes only the first.
//
// The queue keeps its tasks in children of its path, all in one shard, and is safe
// for concurrent use. Every member holds every task in memory. Its path stays when
// it is empty. No call costs more for a longer queue or for more workers, except
// that the first Take after a worker is lost searches the tasks that are taken.
//
// Workers and claims are nodes too, so under a quota that is full Take fails with
// [tree.ErrQuota]. To bound a queue, have producers look at [WorkQueue.Len].
type WorkQueue struct {
	session *session.Session
	path    string
	workers queue // its holder is the one that picks the next task

	// A task moves from delayed to ready to taken. Names sort in the order in which
	// tasks leave: "<due><rank>-<number>" in delayed, and then "<rank>-<number>".
	// Each taken task has an ephemeral namesake in claims while its worker lives.
	delayed, ready, taken, claims string
}

// NewWorkQueue returns the work queue at path.
func NewWorkQueue(s *session.Session, path string) *WorkQueue {
	return &WorkQueue{
		session: s, path: path, workers: queue{s, child(path, "workers")},
		delayed: child(path, "delayed"), ready: child(path, "ready"), taken: child(path, "taken"), claims: child(path, "claims"),
	}
}

// A TaskOption adjusts a new task.
type TaskOption func(*taskSettings)

type taskSettings struct {
	priority int
	delay    time.Duration
}

// Priority puts a task ahead of all with a lower one. The default is 0.
func Priority(p int) TaskOption { return func(s *taskSettings) { s.priority = p } }

// Delay has a task join the queue only once d has passed. That goes by the wall
// clocks of the member that puts it and the one that takes it.
func Delay(d time.Duration) TaskOption { return func(s *taskSettings) { s.delay = d } }

// keyWidth is the length of a rank or a due time in a task's name.
const keyWidth = 16

func key(n uint64) string { return fmt.Sprintf("%0*x", keyWidth, n) }

// Put adds a task. It outlives the session, and fails as any write does.
func (w *WorkQueue) Put(ctx context.Context, data []byte, opts ...TaskOption) error {
	_, err := w.session.Store().Multi(ctx, w.PutOp(data, opts...))
	return err
}

// PutOp is [WorkQueue.Put] as a step of a transaction. Given to [Task.Complete],
// it passes work on to another queue, or retries it later, exactly once.
func (w *WorkQueue) PutOp(data []byte, opts ...TaskOption) tree.Op {
	var settings taskSettings
	for _, apply := range opts {
		apply(&settings)
	}
	rank := key(math.MaxInt64 - uint64(settings.priority))
	if settings.delay > 0 {
		due := time.Now().Add(settings.delay).UnixMicro() + 1
		return enqueue(w.delayed, key(uint64(due))+rank, data)
	}
	return enqueue(w.ready, rank, data)
}

// enqueue makes dir no container, so that the names of tasks never recur.
func enqueue(dir, prefix string, data []byte) tree.Op {
	return tree.Create(child(dir, prefix+"-"), data, tree.Sequential(), tree.Parents())
}

// Len counts the tasks that are not complete, delayed and taken ones included, as
// this member has them now.
func (w *WorkQueue) Len() int {
	view := w.session.Store().View()
	return count(view, w.delayed) + count(view, w.ready) + count(view, w.taken)
}

func count(view tree.View, dir string) int {
	node, _ := view.Get(dir)
	return node.NumChildren
}

// Take waits for a task and claims it. It fails as [Mutex.Lock] does, and then has
// claimed none. The context bounds the wait only, and not the claim.
func (w *WorkQueue) Take(ctx context.Context) (*Task, error) {
	turn, err := w.workers.acquire(ctx, writer, nil)
	if err != nil {
		return nil, err
	}
	task, err := w.takeInTurn(ctx, turn)
	if err != nil {
		_, err = turn.keepUnless(ctx, err)
		return nil, err
	}
	turn.cancel(ErrReleased) // its entry went with the claim
	return task, nil
}

func (w *WorkQueue) takeInTurn(ctx context.Context, turn *Grant) (task *Task, err error) {
	for task == nil {
		var next step
		err = await(ctx, w.session, turn.entry, func(view tree.View) (wait cue, _ error) {
			next, wait = w.plan(view)
			return wait, nil
		})
		if err != nil {
			return nil, err
		}
		task, err = attempt(ctx, w.session,
			func() (*Task, error) { return w.perform(next, turn) },
			func(task *Task) {
				if task != nil {
					_ = task.Release(context.Background())
				}
			})
		// Someone may have deleted a task by hand: plan again by the newer view.
		if err != nil && !errors.Is(err, tree.ErrFenced) {
			return nil, err
		}
	}
	return task, nil
}

// perform commits a step, and returns the task that it claimed, if any.
func (w *WorkQueue) perform(next step, turn *Grant) (*Task, error) {
	if next.claims == nil {
		_, err := commit(w.session, append(next.ops, turn.Guard())...)
		return nil, err
	}
	name := next.claims.Name()
	claim := tree.Create(child(w.claims, name), nil, tree.Ephemeral(w.session.ID()), tree.ContainerParents())
	nodes, err := remove(w.session, turn.entry, append([]tree.Op{claim}, next.ops...)...)
	if err != nil {
		return nil, err
	}
	return newTask(w, *next.claims, nodes[0]), nil
}
