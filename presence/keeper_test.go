package presence_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/presence"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An owner is a Keeper whose sessions the test can get at.
type owner struct {
	*presence.Keeper
	source session.Source

	mu       sync.Mutex
	sessions []*session.Session
}

func newOwner(source session.Source, opts ...session.Option) *owner {
	o := &owner{source: source}
	o.Keeper = presence.NewKeeper(o, append([]session.Option{session.TTL(time.Hour)}, opts...)...)
	return o
}

func (o *owner) NewSession(ctx context.Context, opts ...session.Option) (*session.Session, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	sess, err := o.source.NewSession(ctx, opts...)
	if err == nil {
		o.sessions = append(o.sessions, sess)
	}
	return sess, err
}

func (o *owner) latest() *session.Session {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sessions[len(o.sessions)-1]
}

func awaitData(t *testing.T, eng *engine.Engine, path, want string) (node tree.Node) {
	t.Helper()
	testkit.Eventually(t, path+" has "+want, func() bool {
		node, _ = eng.View().Get(path)
		return string(node.Data) == want
	})
	return node
}

func awaitErr(t *testing.T, node *presence.Node, want error) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint("Err is ", want), func() bool { return errors.Is(node.Err(), want) })
}

func wantGone(t *testing.T, eng *engine.Engine, path string) {
	t.Helper()
	_, err := eng.Get(testkit.Context(t), path)
	testkit.Is(t, err, tree.ErrNoNode)
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestNodeComesBackWithItsLatestData(t *testing.T) {
	for _, dir := range []string{"/plain", "/mounted"} {
		ctx, eng := testkit.Context(t), enginetest.New(t)
		testkit.OK(t, eng.Mount(ctx, "/mounted"))
		o, path := newOwner(eng), dir+"/w1"
		node := testkit.Must(o.Announce(ctx, path, []byte("old")))(t)
		testkit.OK(t, node.Set(ctx, []byte("new")))

		for _, upset := range []func(){
			func() { enginetest.Expire(t, o.latest()) },
			func() { testkit.OK(t, eng.Delete(ctx, path, tree.AnyVersion)) },
			func() { testkit.Must(eng.Set(ctx, path, []byte("vandal"), tree.AnyVersion))(t) },
		} {
			before := testkit.Must(eng.Get(ctx, path))(t)
			upset()
			if after := awaitData(t, eng, path, "new"); after.Modified <= before.Modified || after.Owner != o.latest().ID() {
				t.Fatalf("before: %+v, after: %+v", before, after)
			}
			awaitErr(t, node, nil)
		}
		testkit.OK(t, node.Close(ctx))
		wantGone(t, eng, path)
		testkit.Is(t, node.Set(ctx, nil), presence.ErrClosed)
	}
}

func TestLiveOwnerIsNeverEvicted(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	first := newOwner(eng)
	for name, second := range map[string]*owner{"another keeper": newOwner(eng), "the same keeper": first} {
		held := testkit.Must(first.Announce(ctx, "/name", []byte("first")))(t)
		before := testkit.Must(eng.Get(ctx, "/name"))(t)
		_, err := second.Announce(ctx, "/name", []byte("second"))
		testkit.Is(t, err, presence.ErrTaken)

		successor := make(chan *presence.Node)
		go func() {
			node, _ := second.Announce(ctx, "/name", []byte("second"), presence.WhenFree())
			successor <- node
		}()
		testkit.Eventually(t, "a wait that runs out says why", func() bool {
			brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
			defer cancel()
			_, err := second.Announce(brief, "/name", nil, presence.WhenFree())
			return errors.Is(err, context.DeadlineExceeded) && errors.Is(err, presence.ErrTaken)
		})
		if after := testkit.Must(eng.Get(ctx, "/name"))(t); after.Modified != before.Modified {
			t.Fatalf("%s changed the node: %+v", name, after)
		}
		testkit.OK(t, held.Close(ctx))
		next := testkit.Receive(t, "the successor", successor)
		awaitData(t, eng, "/name", "second")
		testkit.OK(t, next.Close(ctx))
	}
}

func TestOwnerThatLostItsNameWaitsAndSparesTheRival(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	o := newOwner(eng)
	usurp := func() {
		testkit.Must(eng.Multi(ctx, tree.Delete("/name", tree.AnyVersion), tree.Create("/name", []byte("rival"))))(t)
	}
	node := testkit.Must(o.Announce(ctx, "/name", []byte("old")))(t)
	usurp()
	testkit.Is(t, node.Set(ctx, []byte("new")), presence.ErrTaken)
	testkit.Is(t, node.Err(), presence.ErrTaken)
	testkit.OK(t, eng.Delete(ctx, "/name", 0))
	awaitData(t, eng, "/name", "new")

	usurp()
	testkit.OK(t, node.Close(ctx))
	awaitData(t, eng, "/name", "rival")
}

func TestOwnLingeringSessionIsNoRival(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	testkit.OK(t, eng.Mount(ctx, "/m")) // where nodes outlast their session the longest
	o := newOwner(eng)
	node := testkit.Must(o.Announce(ctx, "/m/name", nil))(t)
	for i := range 50 {
		_ = o.latest().Close(ended())
		testkit.OK(t, node.Set(ctx, fmt.Append(nil, i)))
	}
}

func TestRestartedOwnerGetsItsNameAtOnce(t *testing.T) {
	ctx, cluster := testkit.Context(t), enginetest.NewCluster(t, 1)
	old := testkit.Must(newOwner(cluster.Engine(0)).Announce(ctx, "/name", nil))(t)
	cluster.Crash(0)
	testkit.Receive(t, "the old node's end", old.Done())
	testkit.Must(newOwner(cluster.Restart(0)).Announce(ctx, "/name", nil))(t)
}

func TestManyNodesShareOneSession(t *testing.T) {
	const nodes = 300
	ctx, eng := testkit.Context(t), enginetest.New(t)
	o := newOwner(eng)
	var announcing errgroup.Group
	for i := range nodes {
		announcing.Go(func() error {
			_, err := o.Announce(ctx, fmt.Sprint("/dir/", i), nil)
			return err
		})
	}
	testkit.OK(t, announcing.Wait())
	enginetest.Expire(t, o.latest())
	testkit.Eventually(t, "all are back", func() bool {
		dir, _ := eng.View().Get("/dir")
		return dir.NumChildren == nodes
	})
	testkit.OK(t, o.Close(ctx))
	wantGone(t, eng, "/dir")
	// A write is counted when its caller wakes, which is before its watcher closes.
	testkit.Eventually(t, "no watcher is left", func() bool { return eng.Status().Watchers == 0 })
	if status := eng.Status(); len(o.sessions) != 2 || status.Sessions != 0 || status.Counters.Writes != 2*nodes {
		t.Errorf("%d sessions were opened, and then: %+v", len(o.sessions), status)
	}
	_, err := o.Announce(ctx, "/late", nil)
	testkit.Is(t, err, presence.ErrClosed)
}

func TestAbandonedCallsLeaveNoNode(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	o := newOwner(eng)
	for i := range 200 {
		brief, cancel := context.WithTimeout(ctx, time.Duration(i)*3*time.Microsecond)
		if node, err := o.Announce(brief, fmt.Sprint("/dir/", i%7), nil); err == nil {
			_ = node.Close(ended())
		} else {
			testkit.Is(t, err, context.DeadlineExceeded)
		}
		cancel()
	}
	for i := range 7 { // each waits for its forerunner to be gone
		testkit.OK(t, testkit.Must(o.Announce(ctx, fmt.Sprint("/dir/", i), nil))(t).Close(ctx))
	}
	wantGone(t, eng, "/dir")
}

func TestRefusedNodeReturnsOnceItIsAllowed(t *testing.T) {
	t.Parallel()
	ctx, eng := testkit.Context(t), enginetest.New(t)
	testkit.Must(eng.Multi(ctx, tree.Create("/q", nil), tree.SetQuota("/q", tree.Quota{Nodes: 2})))(t)
	o := newOwner(eng)
	node := testkit.Must(o.Announce(ctx, "/q/a", []byte("a")))(t)
	_, err := o.Announce(ctx, "/q/b", nil)
	testkit.Is(t, err, tree.ErrQuota)

	testkit.Must(eng.Multi(ctx, tree.Delete("/q/a", 0), tree.Create("/q/filler", nil)))(t)
	awaitErr(t, node, tree.ErrQuota)
	testkit.OK(t, eng.Delete(ctx, "/q/filler", 0))
	awaitData(t, eng, "/q/a", "a")
	wantGone(t, eng, "/q/b")
}

func TestBadInputIsRefused(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	o, huge := newOwner(eng), make([]byte, tree.MaxDataSize+1)
	node := testkit.Must(o.Announce(ctx, "/a", []byte("kept")))(t)
	testkit.Is(t, node.Set(ctx, huge), tree.ErrTooLarge)
	enginetest.Expire(t, o.latest())
	awaitData(t, eng, "/a", "kept")

	for path, want := range map[string]error{"a": tree.ErrBadPath, "/a/b": tree.ErrEphemeralParent, "/": presence.ErrTaken} {
		_, err := o.Announce(ctx, path, nil)
		testkit.Is(t, err, want)
	}
	_, err := presence.NewKeeper(eng.ReadOnly()).Announce(ctx, "/b", nil)
	testkit.Is(t, err, engine.ErrReadOnly)
}

func TestNodesStopWithTheirEngine(t *testing.T) {
	ctx, cluster := testkit.Context(t), enginetest.NewCluster(t, 3)
	closing := testkit.Must(newOwner(cluster.Engine(0)).Announce(ctx, "/a", nil))(t)
	failing := testkit.Must(newOwner(cluster.Engine(1)).Announce(ctx, "/b", nil))(t)

	cluster.Stop(0)
	select {
	case <-closing.Done():
	default:
		t.Error("the node's goroutine outlived the engine's Close")
	}
	testkit.Is(t, closing.Err(), engine.ErrClosed)
	wantGone(t, cluster.Engine(2), "/a")

	cluster.FailDisk(1, syscall.ENOSPC)
	testkit.Is(t, failing.Set(ctx, []byte("x")), engine.ErrDiskFailed)
	testkit.Receive(t, "the node's end", failing.Done())
}

func TestCloseWithoutQuorumFinishesInTheBackground(t *testing.T) {
	t.Parallel()
	ctx, cluster := testkit.Context(t), enginetest.NewCluster(t, 3)
	o := newOwner(cluster.Engine(0))
	node := testkit.Must(o.Announce(ctx, "/a", nil))(t)
	other := testkit.Must(o.Announce(ctx, "/b", nil))(t)
	cluster.Partition(0)
	testkit.Is(t, node.Close(ended()), context.Canceled)
	testkit.Is(t, o.Close(ended()), context.Canceled)
	cluster.Heal()
	testkit.Receive(t, "the node's end", node.Done())
	testkit.Receive(t, "the other's end", other.Done())
	wantGone(t, cluster.Engine(1), "/a")
	wantGone(t, cluster.Engine(1), "/b")
}
