package lock_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

const path = "/locks/a"

// open returns a session that only its test can end.
func open(t testing.TB, source session.Source) *session.Session {
	t.Helper()
	return testkit.Must(source.NewSession(testkit.Context(t), session.TTL(time.Hour)))(t)
}

func lone(t testing.TB) (context.Context, *engine.Engine, *session.Session) {
	eng := enginetest.New(t)
	return testkit.Context(t), eng, open(t, eng)
}

// trio returns a cluster, and a session on each member. The first is on the Raft
// leader, whose number is returned too.
func trio(t testing.TB, opts ...enginetest.Option) (_ *enginetest.Cluster, leader int, sessions [3]*session.Session) {
	cluster := enginetest.NewCluster(t, 3, opts...)
	leader = cluster.Leader()
	for i := range sessions {
		sessions[i] = open(t, cluster.Engine((leader+i)%3))
	}
	return cluster, leader, sessions
}

// A call is a function that is running in the background.
type call[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func start[T any](ctx context.Context, f func(context.Context) (T, error)) *call[T] {
	c := &call[T]{done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.value, c.err = f(ctx)
	}()
	return c
}

func startVoid(ctx context.Context, f func(context.Context) error) *call[struct{}] {
	return start(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) })
}

func (c *call[T]) succeeds(t testing.TB) T {
	t.Helper()
	testkit.Receive(t, "a call to succeed", c.done)
	testkit.OK(t, c.err)
	return c.value
}

func (c *call[T]) fails(t testing.TB, want ...error) {
	t.Helper()
	testkit.Receive(t, "a call to fail", c.done)
	testkit.Is(t, c.err, want...)
}

// waits gives the call a moment in which to return wrongly.
func (c *call[T]) waits(t testing.TB) {
	t.Helper()
	select {
	case <-c.done:
		t.Fatalf("a call that should wait returned, with error %v", c.err)
	case <-time.After(20 * time.Millisecond):
	}
}

// latest returns a view that has all earlier writes.
func latest(t testing.TB, s *session.Session) tree.View {
	t.Helper()
	testkit.OK(t, s.Store().Sync(testkit.Context(t)))
	return s.Store().View()
}

func children(view tree.View, path string) int {
	node, _ := view.Get(path)
	return node.NumChildren
}

func awaitChildren(t testing.TB, s *session.Session, path string, n int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%s has %d children", path, n), func() bool { return children(s.Store().View(), path) == n })
}

// enqueue starts a call, and returns once it has its place among dir's children.
func enqueue[T any](ctx context.Context, t testing.TB, s *session.Session, dir string, f func(context.Context) (T, error)) *call[T] {
	t.Helper()
	before := children(latest(t, s), dir)
	c := start(ctx, f)
	awaitChildren(t, s, dir, before+1)
	return c
}

func enqueueWriter(ctx context.Context, t testing.TB, s *session.Session) *call[*lock.Grant] {
	t.Helper()
	return enqueue(ctx, t, s, path, lock.NewMutex(s, path).Lock)
}

func enqueueReader(ctx context.Context, t testing.TB, s *session.Session) *call[*lock.Grant] {
	t.Helper()
	return enqueue(ctx, t, s, path, lock.NewRWMutex(s, path).RLock)
}

func hold(t testing.TB, s *session.Session) *lock.Grant {
	t.Helper()
	return testkit.Must(lock.NewMutex(s, path).Lock(testkit.Context(t)))(t)
}

// wantQueue checks the queue against a picture such as "RRw", with holders in
// capitals.
func wantQueue(t testing.TB, s *session.Session, want string) {
	t.Helper()
	var got string
	for entry := range lock.Queue(latest(t, s), path) {
		letter := string(rune(entry.Mode))
		if !entry.Held {
			letter = strings.ToLower(letter)
		}
		got += letter
	}
	if got != want {
		t.Fatalf("the queue is %q; want %q", got, want)
	}
}

func wantEmptyTree(t testing.TB, s *session.Session) {
	t.Helper()
	latest(t, s)
	awaitChildren(t, s, "/", 0)
}

func wantEnded(ctx context.Context, t testing.TB, cause error) {
	t.Helper()
	testkit.Receive(t, "a context to end", ctx.Done())
	testkit.Is(t, context.Cause(ctx), cause)
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v; want %v", what, got, want)
	}
}

func wantList[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v; want %v", what, got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// together runs n calls at once, and waits for them.
func together(t testing.TB, n int, f func(i int) error) {
	t.Helper()
	var calls errgroup.Group
	for i := range n {
		calls.Go(func() error { return f(i) })
	}
	testkit.OK(t, calls.Wait())
}
