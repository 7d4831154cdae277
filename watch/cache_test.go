package watch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func (m *member) cache(path string, scope watch.Scope, opts ...watch.CacheOption) *watch.Cache {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel() // it must bound the loading only
	c, err := watch.NewCache(ctx, m, path, scope, opts...)
	m.must(err)
	m.t.Cleanup(c.Close)
	return c
}

func expectNodes(t *testing.T, nodes []tree.Node, want ...string) {
	t.Helper()
	var got []string
	for _, n := range nodes {
		got = append(got, fmt.Sprintf("%s=%s", n.Path, n.Data))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestCacheFollowsAndRecoversFromLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMember(t)
		m.write(put("/s/gone/x", ""), put("/s/same", "1"), put("/s/twin", "1"))
		txns := make(chan []watch.Event, 1)
		c := m.cache("/s", watch.Subtree, watch.OnChange(func(txn []watch.Event) { txns <- txn }))
		expectEvents(t, <-txns, "Created /s= +", "Created /s/gone= +", "Created /s/same=1 +", "Created /s/twin=1 +", "Created /s/gone/x=")

		m.write(put("/s/set", "1"), put("/s", "1"))
		expectEvents(t, <-txns, "Created /s/set=1 +", "Changed /s=1")

		m.skip(remove("/s/gone"), remove("/s/twin"), put("/s/twin", "1"), put("/s/set", "2"), put("/s/new/y", ""))
		expectEvents(t, <-txns,
			"Deleted /s/gone/x= +", "Deleted /s/twin=1 +", "Deleted /s/gone= +",
			"Created /s/new= +", "Changed /s/set=2 +", "Created /s/twin=1 +", "Created /s/new/y=")

		m.skip(put("/elsewhere", ""))
		synctest.Wait()
		m.write(remove("/s/twin"))
		expectEvents(t, <-txns, "Deleted /s/twin=1")
		expectNodes(t, c.Children("/s"), "/s/new=", "/s/same=1", "/s/set=2")
		expectNodes(t, slices.Collect(c.All()), "/s=1", "/s/new=", "/s/same=1", "/s/set=2", "/s/new/y=")
		if _, ok := c.Get("/s/twin"); ok || c.Len() != 5 || m.Hub.Watchers() != 1 {
			t.Errorf("has twin: %v; %d nodes; %d watchers", ok, c.Len(), m.Hub.Watchers())
		}
	})
}

func TestCachedDataIsTheCallersOwn(t *testing.T) {
	m := newMember(t)
	m.write(put("/a", "1"))
	c := m.cache("/a", watch.Node, watch.OnChange(func(txn []watch.Event) { txn[0].Node.Data[0] = 'x' }))
	node, _ := c.Get("/a")
	for _, n := range slices.Concat([]tree.Node{node}, c.Children("/"), slices.Collect(c.All())) {
		n.Data[0] = 'y'
	}
	expectNodes(t, c.Children("/"), "/a=1")
}

func TestCacheShowsWholeTransactions(t *testing.T) {
	const last = "2000"
	m := newMember(t)
	m.write(put("/a", "0"), put("/b", "0"))
	c := m.cache("/", watch.Children)
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range 2001 {
			m.write(put("/a", fmt.Sprint(i)), put("/b", fmt.Sprint(i)))
		}
	})
	for a := ""; a != last; {
		pair := c.Children("/")
		if a = string(pair[0].Data); a != string(pair[1].Data) {
			t.Fatalf("a is %s and b is %s", a, pair[1].Data)
		}
	}
}

func TestCacheSaysWhyItStopped(t *testing.T) {
	m, stopped := newMember(t), errors.New("engine stopped")
	closed, open := m.cache("/", watch.Node), m.cache("/", watch.Node)
	closed.Close()
	if err := closed.Err(); !errors.Is(err, watch.ErrClosed) || open.Err() != nil || m.Hub.Watchers() != 1 {
		t.Errorf("closed: %v; open: %v; %d watchers", err, open.Err(), m.Hub.Watchers())
	}
	m.Hub.Close(stopped)
	<-open.Done()
	if err := open.Err(); !errors.Is(err, stopped) || open.Len() != 1 {
		t.Errorf("%v, with %d nodes", err, open.Len())
	}
}
