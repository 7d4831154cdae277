package watch_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func TestScopes(t *testing.T) {
	m := newMember(t)
	node, children, subtree := m.watch("/a", watch.Node), m.watch("/a", watch.Children), m.watch("/a", watch.Subtree)
	m.write(put("/a/b/c", "1"), put("/ab", "2"))
	expect(t, node, "Created /a=")
	expect(t, children, "Created /a= +", "Created /a/b=")
	expect(t, subtree, "Created /a= +", "Created /a/b= +", "Created /a/b/c=1")
}

func TestInitialIsFrozenAndOutsideTheBound(t *testing.T) {
	m := newMember(t)
	m.write(put("/a/b/c", "1"), put("/a/d", "2"))
	w := m.watch("/a", watch.Subtree, watch.Initial(), watch.Backlog(1, 1))
	m.write(remove("/a/d"))
	expect(t, w, "Created /a=", "Created /a/b=", "Created /a/b/c=1", "Created /a/d=2", "Synced", "Deleted /a/d=2")
	expect(t, m.watch("/none", watch.Children, watch.Initial()), "Synced")
}

func TestEventDataIsTheReceiversOwn(t *testing.T) {
	m := newMember(t)
	first, second := m.watch("/a", watch.Node), m.watch("/a", watch.Node)
	m.write(put("/a", "1"))
	event, _, _ := poll(first)
	event.Node.Data[0] = 'x'
	expect(t, second, "Created /a=1")
}

func TestNamespaceAndSync(t *testing.T) {
	m := newMember(t)
	m.Prefix = "/app"
	var syncs []string
	m.Sync = func(_ context.Context, path string, subtree bool) error {
		syncs = append(syncs, fmt.Sprint(path, " ", subtree))
		m.write(put("/app/early", ""))
		return nil
	}
	w := m.watch("/", watch.Children)
	local := m.watch("/x", watch.Node, watch.Local())
	m.write(put("/x", "outside"), put("/app/x", "1"), put("/app", "2"))
	expect(t, w, "Created /x=1 +", "Changed /=2")
	expect(t, local, "Created /x=1")
	if got := strings.Join(syncs, ","); got != "/app true" {
		t.Errorf("synced %q", got)
	}
}

func TestOpenRefusals(t *testing.T) {
	m := newMember(t)
	m.mount("/m")
	other := m.watch("/other", watch.Subtree).Cursor()
	refused := func(want, path string, scope watch.Scope, opts ...watch.Option) {
		t.Helper()
		if _, err := m.Watch(t.Context(), path, scope, opts...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	refused("invalid path", "a", watch.Node)
	refused("unknown Scope(9)", "/a", 9)
	refused("exclude one another", "/a", watch.Node, watch.Initial(), watch.After(1))
	refused("must be positive", "/a", watch.Node, watch.Backlog(0, 1))
	refused("another path or scope", "/other", watch.Node, watch.From(other))
	refused("spans 2 shards", "/", watch.Children, watch.After(1))
	m.Sync = func(context.Context, string, bool) error { return errors.New("no leader") }
	refused("no leader", "/a", watch.Node)
	if n := m.Hub.Watchers(); n != 1 {
		t.Errorf("%d watchers, want 1", n)
	}
}

func TestEndedContextLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMember(t)
		w := m.watch("/a", watch.Node)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for range 2 { // first while waiting, then with an event ready
			if _, err := w.Next(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("Next: %v", err)
			}
			m.write(put("/a", ""))
		}
		for _, err := range w.Events(t.Context()) {
			m.must(err)
			break
		}
		<-w.Ready() // nor does a signal that is ignored
		expect(t, w, "Changed /a=")
	})
}

func TestCloseWakesEveryNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, stopped := newMember(t), errors.New("engine stopped")
		closed, open, unread := m.watch("/a", watch.Node), m.watch("/a", watch.Node), m.watch("/", watch.Node, watch.Initial())
		fails := func(w *watch.Watcher, want error) {
			for _, err := range w.Events(t.Context()) {
				if !errors.Is(err, want) {
					t.Errorf("got %v, want %v", err, want)
				}
			}
		}
		for range 3 {
			go fails(closed, watch.ErrClosed)
			go fails(open, stopped)
		}
		synctest.Wait()
		closed.Close()
		m.Hub.Close(stopped)
		fails(unread, stopped)
		if _, err := m.Watch(t.Context(), "/a", watch.Node); !errors.Is(err, stopped) {
			t.Errorf("Watch: %v", err)
		}
		synctest.Wait()
	})
}

func TestStalledWatcherGetsAPrefixAndThenErrLagged(t *testing.T) {
	for name, bound := range map[string]watch.Option{
		"events": watch.Backlog(101, 1<<30),
		"bytes":  watch.Backlog(1<<30, 101*128),
	} {
		t.Run(name, func(t *testing.T) {
			m := newMember(t)
			stalled, prompt := m.watch("/", watch.Subtree, bound), m.watch("/", watch.Subtree, bound)
			var all []watch.Event
			for i := range 1000 {
				m.write(put("/a", fmt.Sprint(i)), put("/b", fmt.Sprint(i)))
				events, err := drain(prompt)
				m.must(err)
				all = append(all, events...)
			}
			if n := m.Hub.Watchers(); n != 1 || len(all) != 2000 {
				t.Fatalf("%d watchers are fed, and the prompt one saw %d events", n, len(all))
			}
			prefix, err := drain(stalled)
			if n := len(prefix); !errors.Is(err, watch.ErrLagged) || n < 100 || n > 110 || prefix[n-1].More {
				t.Fatalf("%d events and %v, want about 100 in whole transactions and ErrLagged", n, err)
			}
			rest, _ := drain(m.watch("/", watch.Subtree, bound, watch.From(stalled.Cursor())))
			expectEvents(t, append(prefix, rest...), describe(all)...)
		})
	}
}

func TestHugeTransactionLagsNobody(t *testing.T) {
	m := newMember(t)
	for range 1000 {
		m.write(tree.Create("/e", nil, tree.Ephemeral(7), tree.Sequential()))
	}
	w := m.watch("/", watch.Children, watch.Backlog(10, 1<<20))
	m.write(put("/before", ""))
	m.trees[znode.RootShard].EndSession(7, 0)
	m.publish(znode.RootShard)
	m.write(put("/after", ""))
	if events, err := drain(w); len(events) != 1002 || err != nil {
		t.Errorf("%d events and %v, want 1002 and no error", len(events), err)
	}
}

func TestWatchersRaceWithWritesAndClose(t *testing.T) {
	m := newMember(t)
	m.write(put("/a", ""))
	ctx, stop := context.WithCancel(t.Context())
	var writer, readers sync.WaitGroup
	writer.Go(func() {
		for ctx.Err() == nil {
			m.write(put("/a", ""))
		}
	})
	read := func() {
		w := m.watch("/a", watch.Node, watch.Initial())
		first, _ := w.Next(ctx)
		want := first.Node.Version + 1
		for event, err := range w.Events(ctx) {
			if err != nil || event.Type == watch.Synced {
				continue
			}
			if seen := m.Hub.Forest().Revision("/a"); event.Node.Version != want || seen < event.Revision {
				t.Errorf("version %d at revision %d, want %d; the view is at %d", event.Node.Version, event.Revision, want, seen)
			}
			if want++; want == first.Node.Version+20 {
				readers.Go(func() { w.Cursor(); w.Close() })
			}
		}
	}
	for range 4 {
		readers.Go(func() {
			for range 20 {
				read()
			}
		})
	}
	readers.Wait()
	stop()
	writer.Wait()
	if n := m.Hub.Watchers(); n != 0 {
		t.Errorf("%d watchers remain", n)
	}
}
