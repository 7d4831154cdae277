package engine_test

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

const (
	secret = "a secret that is long enough for a test"
	// longTTL is for a session that no load on the machine may end.
	longTTL = time.Hour
	// smallLog makes a member that misses a call of outrunLog need a snapshot.
	smallLog = 4 << 10
)

// A user makes the calls that a test expects to succeed.
type user struct {
	*engine.Handle
	t   testing.TB
	ctx context.Context
}

func use(t testing.TB, eng *engine.Engine) user { return user{&eng.Handle, t, testkit.Context(t)} }

// lone begins a parallel test on a lone member.
func lone(t *testing.T) user {
	t.Parallel()
	return use(t, enginetest.New(t))
}

func (u user) within(path string) user {
	u.t.Helper()
	return user{testkit.Must(u.Namespace(u.ctx, path))(u.t), u.t, u.ctx}
}

func (u user) put(path, data string) tree.Node {
	u.t.Helper()
	return testkit.Must(u.Put(u.ctx, path, []byte(data)))(u.t)
}

func (u user) create(path string, opts ...tree.CreateOption) tree.Node {
	u.t.Helper()
	return testkit.Must(u.Create(u.ctx, path, nil, opts...))(u.t)
}

func (u user) remove(path string) {
	u.t.Helper()
	testkit.OK(u.t, u.Delete(u.ctx, path, tree.AnyVersion))
}

func (u user) multi(ops ...tree.Op) []tree.Node {
	u.t.Helper()
	return testkit.Must(u.Multi(u.ctx, ops...))(u.t)
}

func (u user) try(ops ...tree.Op) error { return errOf(u.Multi(u.ctx, ops...)) }

func (u user) get(path string) tree.Node {
	u.t.Helper()
	return testkit.Must(u.Get(u.ctx, path))(u.t)
}

func (u user) has(path string) bool {
	u.t.Helper()
	return testkit.Must(u.Exists(u.ctx, path))(u.t)
}

func (u user) children(path string) []string {
	u.t.Helper()
	return testkit.Must(u.Children(u.ctx, path))(u.t)
}

func (u user) awaitGone(path string) {
	u.t.Helper()
	testkit.Eventually(u.t, path+" is gone", func() bool { return !u.has(path) })
}

func (u user) session(ttl time.Duration) *session.Session {
	u.t.Helper()
	return testkit.Must(u.NewSession(u.ctx, session.TTL(ttl)))(u.t)
}

// own opens a session that owns the given nodes. A short one may end before it
// has them all, on a slow machine; then own begins again.
func (u user) own(ttl time.Duration, paths ...string) *session.Session {
	u.t.Helper()
	s := u.session(ttl)
	for _, path := range paths {
		err := u.try(tree.Create(path, nil, tree.Ephemeral(s.ID()), tree.Parents()))
		if s.Context().Err() != nil {
			testkit.OK(u.t, s.Close(u.ctx))
			return u.own(ttl, paths...)
		}
		testkit.OK(u.t, err)
	}
	return s
}

func (u user) watch(path string, scope watch.Scope, opts ...watch.Option) *watch.Watcher {
	u.t.Helper()
	w := testkit.Must(u.Watch(u.ctx, path, scope, opts...))(u.t)
	u.t.Cleanup(w.Close)
	return w
}

// expect waits for a watcher's next events, each given as "type path".
func (u user) expect(w *watch.Watcher, want ...string) {
	u.t.Helper()
	for _, line := range want {
		equal(u.t, describe(testkit.Must(w.Next(u.ctx))(u.t)), line)
	}
}

// dump returns every node, once the member has caught up.
func (u user) dump() (nodes []tree.Node) {
	u.t.Helper()
	testkit.OK(u.t, u.Sync(u.ctx))
	for node := range u.View().Walk("/") {
		nodes = append(nodes, node)
	}
	return nodes
}

func (u user) paths() (paths []string) {
	u.t.Helper()
	for _, node := range u.dump() {
		paths = append(paths, node.Path)
	}
	return paths
}

func describe(event watch.Event) string {
	return strings.TrimSpace(strings.ToLower(event.Type.String()) + " " + event.Node.Path)
}

// queued takes the events that a watcher already holds.
func queued(t testing.TB, w *watch.Watcher) (events []watch.Event) {
	t.Helper()
	for {
		select {
		case <-w.Ready():
			events = append(events, testkit.Must(w.Next(t.Context()))(t))
		default:
			return events
		}
	}
}

// A trio is a cluster of three.
type trio struct {
	*enginetest.Cluster
	t *testing.T
}

// newTrio begins a parallel test on a cluster.
func newTrio(t *testing.T, opts ...enginetest.Option) trio {
	t.Parallel()
	return trio{enginetest.NewCluster(t, 3, opts...), t}
}

func (c trio) on(member int) user { return use(c.t, c.Engine(member)) }

func (c trio) roles() (leader, follower, other int) {
	leader = c.Leader()
	return leader, (leader + 1) % 3, (leader + 2) % 3
}

func (c trio) mount(paths ...string) {
	c.t.Helper()
	for _, path := range paths {
		testkit.OK(c.t, c.Engine(0).Mount(testkit.Context(c.t), path))
	}
	c.AwaitReady()
}

// loseLeader crashes the leader, and restarts it once it has a successor.
func (c trio) loseLeader() {
	leader := c.Leader()
	c.Crash(leader)
	c.Leader()
	c.Restart(leader)
}

// depose cuts the leader off until it has a successor. Its calls go on.
func (c trio) depose() {
	c.Partition(c.Leader())
	c.Leader()
	c.Heal()
}

// outrunLog writes until the others have trimmed all that a cut-off member lacks.
func (c trio) outrunLog(absent int) {
	c.t.Helper()
	writer := (absent + 1) % 3
	// What a cut holds up is lost only if the cut outlasts the connection.
	outage := time.After(3 * time.Second)
	defer func() { <-outage }()
	// A leader keeps its log for a member that it has heard lately.
	for _, i := range []int{writer, (absent + 2) % 3} {
		testkit.Eventually(c.t, "the member is missed", func() bool {
			for _, m := range c.Engine(i).Status().Members {
				if m.Name == c.Name(absent) {
					return !m.Live
				}
			}
			return false
		})
	}
	const rounds = 100
	u, filler := c.on(writer), strings.Repeat("x", smallLog)
	for range rounds {
		u.put("/filler", filler)
	}
	for _, i := range []int{writer, (absent + 2) % 3} {
		testkit.Eventually(c.t, "the log is trimmed", func() bool {
			u.put("/filler", filler)
			return c.Engine(i).Status().Shards[0].LogBytes < rounds*smallLog/2
		})
	}
}

// open starts a member that is closed with the test.
func open(t testing.TB, config engine.Config) *engine.Engine {
	t.Helper()
	eng := testkit.Must(engine.Open(config))(t)
	t.Cleanup(func() { _ = eng.Close() })
	return eng
}

// realConfigs describes members with real directories and, if several, sockets.
func realConfigs(t testing.TB, members int) (configs []engine.Config) {
	if members == 1 {
		return []engine.Config{{Dir: t.TempDir()}}
	}
	peers := map[string]string{}
	for i := range members {
		name := fmt.Sprint("m", i)
		peers[name] = testkit.FreeAddr(t)
		configs = append(configs, engine.Config{Dir: t.TempDir(), Name: name, Peers: peers, Secret: secret})
	}
	return configs
}

// openAll starts members, and waits until they serve.
func openAll(t testing.TB, configs []engine.Config) (engines []*engine.Engine) {
	t.Helper()
	for _, config := range configs {
		engines = append(engines, open(t, config))
	}
	for _, eng := range engines {
		testkit.OK(t, eng.Sync(testkit.Context(t)))
	}
	return engines
}

func closeAll(t testing.TB, engines []*engine.Engine) {
	t.Helper()
	together(t, len(engines), func(i int) error { return engines[i].Close() })
}

// launch starts n calls at once, and returns the wait for them all to succeed.
func launch(t testing.TB, n int, call func(i int) error) (wait func()) {
	var calls errgroup.Group
	for i := range n {
		calls.Go(func() error { return call(i) })
	}
	return func() { t.Helper(); testkit.OK(t, calls.Wait()) }
}

func together(t testing.TB, n int, call func(i int) error) { t.Helper(); launch(t, n, call)() }

// background starts a call, and returns the wait for its error.
func background(t testing.TB, call func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return func() error { t.Helper(); return testkit.Receive(t, "a call to return", done) }
}

// briefly is for a call that is expected to wait in vain.
func briefly(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func errOf[T any](_ T, err error) error { return err }

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func require(t testing.TB, holds bool, format string, args ...any) {
	t.Helper()
	if !holds {
		t.Fatalf(format, args...)
	}
}

// liveHeap means something only in a test that is not parallel.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first only ages what pools hold
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
