package lock_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

func drain(t *testing.T, queue *lock.WorkQueue, n int) (got []string) {
	t.Helper()
	for range n {
		task := testkit.Must(queue.Take(testkit.Context(t)))(t)
		got = append(got, string(task.Data))
		testkit.OK(t, task.Complete(task.Context()))
	}
	return got
}

func TestTasksComeByPriorityThenArrivalAndNotBeforeTheyAreDue(t *testing.T) {
	t.Parallel()
	ctx, _, s := lone(t)
	queue := lock.NewWorkQueue(s, path)
	put := func(data string, opts ...lock.TaskOption) { testkit.OK(t, queue.Put(ctx, []byte(data), opts...)) }
	put("never", lock.Delay(math.MaxInt64), lock.Priority(math.MaxInt))
	put("least", lock.Priority(math.MinInt))
	put("low", lock.Priority(-1))
	put("first")
	put("second")
	put("due", lock.Delay(1), lock.Priority(7))
	put("most", lock.Priority(math.MaxInt))
	wantEqual(t, "tasks", queue.Len(), 7)
	wantList(t, "the order", drain(t, queue, 6), "most", "due", "first", "second", "low", "least")

	const delay = 100 * time.Millisecond
	worker, putAt := enqueue(ctx, t, s, path+"/workers", queue.Take), time.Now()
	put("later", lock.Delay(delay))
	wantEqual(t, "the task", string(worker.succeeds(t).Data), "later")
	if waited := time.Since(putAt); waited < delay {
		t.Fatalf("the task came after %v", waited)
	}
}

func TestTaskOfALostWorkerReturnsAndCannotBeCompletedByIt(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	testkit.OK(t, lock.NewWorkQueue(s[0], path).Put(ctx, []byte("job")))
	lost := testkit.Must(lock.NewWorkQueue(s[1], path).Take(ctx))(t)
	queue := lock.NewWorkQueue(s[2], path)
	heir := enqueue(ctx, t, s[2], path+"/workers", queue.Take)
	cluster.Crash(leader)
	heir.waits(t)

	enginetest.Expire(t, s[1])
	task := heir.succeeds(t)
	wantEqual(t, "the task", string(task.Data), "job")
	wantEqual(t, "the token rose", task.Token() > lost.Token(), true)
	testkit.Is(t, errOf(s[2].Store().Multi(ctx, lost.Guard())), tree.ErrFenced)
	testkit.Is(t, lost.Complete(ctx, tree.Create("/result", nil)), session.ErrExpired)

	testkit.Must(s[2].Store().Multi(ctx, tree.DeleteAll(path+"/claims")))(t)
	again := testkit.Must(queue.Take(ctx))(t)
	testkit.Is(t, task.Complete(ctx, tree.Create("/result", nil)), lock.ErrLost)
	testkit.OK(t, again.Complete(ctx, tree.Create("/result", nil)))
	wantEqual(t, "tasks", queue.Len(), 0)
}

func TestUnfinishedTaskGoesBackToItsPlace(t *testing.T) {
	t.Parallel()
	ctx, _, s := lone(t)
	queue := lock.NewWorkQueue(s, path)
	for _, data := range []string{"a", "b"} {
		testkit.OK(t, queue.Put(ctx, []byte(data)))
	}
	task := testkit.Must(queue.Take(ctx))(t)
	task.Data[0] = '!'
	testkit.OK(t, task.Release(ctx))
	testkit.Is(t, task.Complete(ctx), lock.ErrReleased)

	task = testkit.Must(queue.Take(ctx))(t)
	err := task.Complete(ctx, queue.PutOp([]byte("unwanted")), tree.Check("/missing", tree.AnyVersion))
	if failed, ok := errors.AsType[*tree.OpError](err); !ok || failed.Index != 1 || !errors.Is(err, tree.ErrNoNode) {
		t.Fatalf("got %v; want the failure of step 1", err)
	}

	task = testkit.Must(queue.Take(ctx))(t)
	wantEqual(t, "the task", string(task.Data), "a")
	testkit.OK(t, task.Complete(ctx, queue.PutOp([]byte("c"))))
	testkit.OK(t, task.Release(ctx))
	wantList(t, "the rest", drain(t, queue, queue.Len()), "b", "c")
}

func TestMoreTasksReturnThanOneTransactionHolds(t *testing.T) {
	t.Parallel()
	ctx, eng, s := lone(t)
	const tasks = 10
	doomed := lock.NewWorkQueue(s, path)
	for range tasks {
		testkit.OK(t, doomed.Put(ctx, make([]byte, tree.MaxDataSize)))
		testkit.Must(doomed.Take(ctx))(t)
	}
	enginetest.Expire(t, s)
	queue := lock.NewWorkQueue(open(t, eng), path)
	drain(t, queue, tasks)
	wantEqual(t, "tasks", queue.Len(), 0)
}

// Workers give up waiting at random moments, and the Raft leader dies.
func TestEveryTaskIsCompletedOnce(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	cluster, leader, s := trio(t)
	const tasks = 200
	together(t, tasks, func(i int) error {
		return lock.NewWorkQueue(s[0], path).Put(ctx, []byte(strconv.Itoa(i)), lock.Delay(time.Duration(i%3)*time.Millisecond))
	})
	var workers []*call[struct{}]
	for i := range 8 {
		s := s[1+i%2]
		random, queue := rand.New(rand.NewPCG(2, uint64(i))), lock.NewWorkQueue(s, path)
		workers = append(workers, startVoid(ctx, func(ctx context.Context) error {
			for children(s.Store().View(), "/done") < tasks && ctx.Err() == nil {
				brief, cancel := context.WithTimeout(ctx, time.Millisecond<<random.IntN(10))
				task, err := queue.Take(brief)
				if cancel(); err == nil {
					err = task.Complete(ctx, tree.Create("/done/"+string(task.Data), nil, tree.Parents()))
				}
				if err != nil && !errors.Is(err, context.DeadlineExceeded) {
					return err
				}
			}
			return ctx.Err()
		}))
	}
	testkit.Eventually(t, "work has begun", func() bool { return children(s[1].Store().View(), "/done") > 0 })
	cluster.Crash(leader)
	for _, worker := range workers {
		worker.succeeds(t)
	}
	wantEqual(t, "tasks", lock.NewWorkQueue(s[1], path).Len(), 0)
	awaitChildren(t, s[1], path+"/workers", 0)
}

func TestCompleteThatIsNotWaitedForHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	ctx, cluster := testkit.Context(t), enginetest.NewCluster(t, 1)
	queue := lock.NewWorkQueue(testkit.Must(cluster.Engine(0).NewSession(ctx, session.TTL(time.Hour)))(t), "/jobs")
	testkit.OK(t, queue.Put(ctx, nil))
	task := testkit.Must(queue.Take(ctx))(t)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	resume := cluster.StallDisk(0)
	testkit.Is(t, task.Complete(ended, tree.Put("/done", nil)), engine.ErrUnknownOutcome, context.Canceled)
	resume()
	testkit.Eventually(t, "it is applied", func() bool { return testkit.Must(cluster.Engine(0).Exists(ctx, "/done"))(t) })
}
