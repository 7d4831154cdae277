package inspect_test

import (
	"fmt"
	"iter"
	"net/http"
	"slices"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/engine/inspect"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/tree"
)

type item struct {
	Path string
	ID   tree.SessionID
}

type list struct {
	Children, Sessions, Locks, Entries []item
	Next                               string
}

// collect reads a list to its end, and calls between after each page.
func collect(t *testing.T, h http.Handler, query string, between func()) (all []item, pages int) {
	t.Helper()
	for query += "&format=json"; query != ""; pages++ {
		page := decode[list](t, h, query)
		all, query = slices.Concat(all, page.Children, page.Sessions, page.Locks, page.Entries), page.Next
		between()
	}
	return all, pages
}

func TestLongListsComeInPagesWithNothingMissed(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	var sessions, locks, readers []item
	for i := range 200 {
		sess, path := newSession(t, eng), fmt.Sprintf("/many/a&b #%03d", i)
		testkit.Must(lock.NewMutex(sess, path).Lock(ctx))(t)
		reader := testkit.Must(lock.NewRWMutex(sess, "/one").RLock(ctx))(t)
		sessions, locks, readers = append(sessions, item{ID: sess.ID()}), append(locks, item{Path: path}), append(readers, item{Path: reader.Path()})
	}
	h := inspect.Handler(eng)
	for query, want := range map[string][]item{
		"?view=sessions": sessions, "?view=tree&path=/many": locks, "?view=locks&path=/many": locks, "?view=queue&path=/one": readers,
	} {
		if got, pages := collect(t, h, query, func() {}); !slices.Equal(got, want) || pages < 2 {
			t.Errorf("%s: %d pages with %v", query, pages, got)
		}
		wantIn(t, get(t, h, query), `rel="next"`)
	}
	wantIn(t, serve(h, http.MethodGet, "?view=locks&path=/many&after=/many2").Body.String(), "must be a path below")
}

// A spy is an engine whose views count the nodes that they yield.
type spy struct {
	*engine.Engine
	nodes int
}

type spyView struct {
	tree.View
	spy *spy
}

func (s *spy) View() tree.View { return spyView{s.Engine.View(), s} }

func (s *spy) saw(n tree.Node) tree.Node {
	s.nodes++
	return n
}

func (s *spy) count(nodes iter.Seq[tree.Node]) iter.Seq[tree.Node] {
	return func(yield func(tree.Node) bool) { nodes(func(n tree.Node) bool { return yield(s.saw(n)) }) }
}

func (v spyView) Walk(path string) iter.Seq[tree.Node] { return v.spy.count(v.View.Walk(path)) }

func (v spyView) ChildrenAfter(path, after string) iter.Seq[tree.Node] {
	return v.spy.count(v.View.ChildrenAfter(path, after))
}

func (v spyView) Ascend(path string, from uint64) iter.Seq2[uint64, tree.Node] {
	return func(yield func(uint64, tree.Node) bool) {
		v.View.Ascend(path, from)(func(i uint64, n tree.Node) bool { return yield(i, v.spy.saw(n)) })
	}
}

func TestNoRequestReadsAllOfALargeTree(t *testing.T) {
	t.Parallel()
	ctx, eng := testkit.Context(t), enginetest.New(t)
	batch := slices.Repeat([]tree.Op{tree.Create("/b/log/entry-", nil, tree.Sequential(), tree.Parents())}, tree.MaxTxnOps)
	for range 6 {
		testkit.Must(eng.Multi(ctx, batch...))(t)
	}
	testkit.OK(t, eng.Mount(ctx, "/c"))
	sess, want := newSession(t, eng), []item{{Path: "/a"}, {Path: "/a/inner"}, {Path: "/b/log/z"}, {Path: "/b-x"}, {Path: "/c/d"}}
	for _, l := range want {
		testkit.Must(lock.NewMutex(sess, l.Path).Lock(ctx))(t)
	}
	source := &spy{Engine: eng}
	h := inspect.Handler(source)
	readAtMost := func(nodes int) {
		t.Helper()
		if source.nodes > nodes {
			t.Errorf("one request read %d nodes", source.nodes)
		}
		source.nodes = 0
	}
	for _, query := range []string{"?view=status", "?view=tree&path=/b", "?view=tree&path=/b/log"} {
		get(t, h, query)
		readAtMost(200)
	}
	if got, _ := collect(t, h, "?view=locks", func() { readAtMost(41_000) }); !slices.Equal(got, want) {
		t.Errorf("found %v", got)
	}
	if got, _ := collect(t, h, "?view=locks&after=/b/gone/too", func() {}); !slices.Equal(got, want[2:]) {
		t.Errorf("after a node that has gone, found %v", got)
	}
}
