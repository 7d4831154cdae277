package engine_test

import (
	"errors"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func TestNamespaceConfinesSessionsViewsAndWatches(t *testing.T) {
	c := newTrio(t)
	c.mount("/apps/a/mount")
	_, follower, _ := c.roles()
	u := c.on(follower)
	app := u.within("/apps").within("/a")
	s := app.session(longTTL)
	w := testkit.Must(s.Store().Watch(u.ctx, "/", watch.Subtree, watch.Initial()))(t)
	u.expect(w, "created /", "created /mount", "synced")

	u.put("/apps/a-b/outside", "")
	for _, path := range []string{"/own", "/mount/own"} {
		equal(t, testkit.Must(s.Store().Multi(u.ctx, tree.Create(path, nil, tree.Ephemeral(s.ID()))))(t)[0].Path, path)
		u.expect(w, "created "+path)
		u.stillOwns(s, "/apps/a"+path)
	}
	equal(t, app.paths(), []string{"/", "/mount", "/mount/own", "/own"})
	equal(t, testkit.Must(s.Store().View().Children("/"))(t), []string{"mount", "own"})

	c.depose()
	equal(t, testkit.Must(app.Update(u.ctx, "/", increment))(t).Path, "/")
	equal(t, string(u.get("/apps/a").Data), "1")
	enginetest.Expire(t, s)
	u.expect(w, "changed /", "deleted /own", "deleted /mount/own")
	equal(t, app.create("/", tree.Sequential()).Path, "/0000000002")
}

func TestNamespaceErrorsHaveTheCallersPaths(t *testing.T) {
	c := newTrio(t)
	c.mount("/app/mount")
	app := c.on(1).within("/app")
	for _, failure := range []struct {
		err, cause error
		path       string
	}{
		{errOf(app.Get(app.ctx, "/missing")), tree.ErrNoNode, "/missing"},
		{errOf(app.Children(app.ctx, "/mount/missing")), tree.ErrNoNode, "/mount/missing"},
		{errOf(app.View().Get("/app")), tree.ErrNoNode, "/app"},
		{errOf(app.Create(app.ctx, "/", nil)), tree.ErrNodeExists, "/"},
		{app.try(tree.Put("/a", nil), tree.Put("/mount/a", nil)), engine.ErrCrossShard, "/mount/a"},
		{app.DeleteAll(app.ctx, "/"), tree.ErrBadPath, "/"},
		{app.try(tree.Put("/../escape", nil)), tree.ErrBadPath, "/../escape"},
		{app.try(tree.Put("-sibling", nil)), tree.ErrBadPath, "-sibling"},
		{errOf(app.Exists(app.ctx, "")), tree.ErrBadPath, ""},
		{errOf(app.Watch(app.ctx, "-sibling", watch.Node)), tree.ErrBadPath, "-sibling"},
		{errOf(app.Update(app.ctx, "/..", increment)), tree.ErrBadPath, "/.."},
		{errOf(app.Namespace(app.ctx, "/..")), tree.ErrBadPath, "/.."},
	} {
		testkit.Is(t, failure.err, failure.cause)
		failed, _ := errors.AsType[*tree.OpError](failure.err)
		equal(t, failed.Path, failure.path)
	}
	equal(t, c.on(0).paths(), []string{"/", "/app", "/app/mount"})
}

func TestNamespaceAtTheRootIsTheWholeTree(t *testing.T) {
	u := lone(t)
	whole := u.within("/").within("/")
	w := whole.watch("/", watch.Subtree)
	equal(t, whole.put("/a", "x"), u.get("/a"))
	u.expect(w, "created /a")
	equal(t, whole.dump(), u.dump())
}

func TestReadOnlyHandleReadsAndChangesNothing(t *testing.T) {
	u := lone(t)
	written, reader := u.put("/app/x", "1"), user{u.ReadOnly(), t, u.ctx}
	before := u.dump()
	for _, h := range []user{reader, reader.within("/app"), reader.within("/absent"), {u.within("/app").ReadOnly(), t, u.ctx}} {
		for _, err := range []error{
			errOf(h.Create(u.ctx, "/y", nil)), errOf(h.Set(u.ctx, "/x", nil, 0)), errOf(h.Put(u.ctx, "/x", nil)),
			h.Delete(u.ctx, "/x", 0), h.DeleteAll(u.ctx, "/x"), h.try(tree.SetQuota("/", tree.Quota{Nodes: 1})),
			errOf(h.Update(u.ctx, "/x", increment)), errOf(h.NewSession(u.ctx)),
		} {
			testkit.Is(t, err, engine.ErrReadOnly)
		}
	}
	equal(t, reader.dump(), before)
	equal(t, reader.get("/app/x"), written)
	w := reader.within("/app").watch("/x", watch.Node)
	u.remove("/app/x")
	u.expect(w, "deleted /x")
}

func TestNamespaceAndReadOnlyHandlesOutliveLeadersAndSessions(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), enginetest.NewCluster(t, 3)
	leader := c.Leader()
	team := testkit.Must(c.Engine((leader+1)%3).Namespace(ctx, "/team"))(t)
	reports := team.ReadOnly()
	s := testkit.Must(team.NewSession(ctx))(t)
	testkit.Must(team.Create(ctx, "/here", nil, tree.Ephemeral(s.ID())))(t)

	c.Crash(leader)
	testkit.Must(team.Put(ctx, "/kept", nil))(t)
	equal(t, testkit.Must(reports.Children(ctx, "/"))(t), []string{"here", "kept"})
	enginetest.Expire(t, s)
	equal(t, testkit.Must(reports.Children(ctx, "/"))(t), []string{"kept"})
	testkit.Is(t, reports.Delete(ctx, "/kept", tree.AnyVersion), engine.ErrReadOnly)
}
