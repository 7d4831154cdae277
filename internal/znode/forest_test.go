package znode

import (
	"math"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
)

func mustMount(tb testing.TB, parent *Tree, path string, shard uint64) *Tree {
	tb.Helper()
	created, err := parent.Mount(path, shard, 0)
	if err != nil {
		tb.Fatal(err)
	}
	return New(path, created, 0)
}

// nestedShards returns a forest with shard 2 at /app/jobs and shard 3 below it.
func nestedShards(t *testing.T) (f *Forest, root, jobs, done *Tree) {
	root = New("/", 0, 0)
	jobs = mustMount(t, root, "/app/jobs", 2)
	done = mustMount(t, jobs, "/app/jobs/done", 3)
	mustApply(t, root, tree.Put("/app/jobs-b", nil))
	mustApply(t, jobs, tree.Put("/app/jobs", []byte("jobs")), tree.Create("/app/jobs/", nil, tree.Sequential()))
	mustApply(t, done, tree.Put("/app/jobs/done/x", nil))
	return NewForest().With(3, snapshotOf(done)).With(2, snapshotOf(jobs)).With(RootShard, snapshotOf(root)), root, jobs, done
}

func TestForestReadsAcrossMounts(t *testing.T) {
	f, _, jobs, done := nestedShards(t)
	wantEqual(t, "walk", pathsOf(f.Walk("/app")),
		[]string{"/app", "/app/jobs", "/app/jobs/0000000001", "/app/jobs/done", "/app/jobs/done/x", "/app/jobs-b"})
	wantEqual(t, "records two levels down", len(slices.Collect(f.Records("/", 2))), 4)
	wantEqual(t, "mounts", f.Mounts(), []Mount{{"/app/jobs", 2}, {"/app/jobs/done", 3}})
	wantEqual(t, "queue", pathsOf(withoutNumbers(f.Ascend("/app/jobs", 0))), []string{"/app/jobs/0000000001"})
	wantEqual(t, "revision", f.Revision("/app/jobs/done/missing"), done.revision)

	mounted, _ := f.Get("/app/jobs")
	if string(mounted.Data) != "jobs" || mounted.NumChildren != 2 || !mounted.MountPoint {
		t.Errorf("got %+v, want the root of the mounted shard", mounted)
	}
	wantEqual(t, "mount point as a child", slices.Collect(f.ChildrenAfter("/app", ""))[0], mounted)

	mustApply(t, jobs, tree.Put("/app/jobs/new", nil))
	inNew, _ := f.With(2, snapshotOf(jobs)).Exists("/app/jobs/new")
	inOld, _ := f.Exists("/app/jobs/new")
	wantEqual(t, "in the new forest and the old", []bool{inNew, inOld}, []bool{true, false})
}

func TestForestShowsTheStubOfAnAbsentShard(t *testing.T) {
	f, _, _, _ := nestedShards(t)
	f = f.With(2, nil)
	wantEqual(t, "walk", pathsOf(f.Walk("/app")), []string{"/app", "/app/jobs", "/app/jobs-b"})
	wantEqual(t, "shard", f.Locate("/app/jobs/done/x"), 2)
	stub, _ := f.Get("/app/jobs")
	wantEqual(t, "whether the stub is a mount point", stub.MountPoint, true)
	wantEqual(t, "revision", f.Revision("/app/jobs/done/x"), stub.Created)
	_, err := f.Get("/app/jobs/done/x")
	wantOpError(t, err, 0, "/app/jobs/done/x", tree.ErrNoNode)
}

func TestRoute(t *testing.T) {
	f, _, _, _ := nestedShards(t)
	for want, ops := range map[uint64][]tree.Op{
		1: {tree.Put("/app/jobs-b", nil), tree.Create("/app/jobs", nil, tree.Sequential())},
		2: {tree.Put("/app/jobs", nil), tree.Create("/app/jobs/", nil, tree.Sequential())},
		3: {tree.Put("/app/jobs/done/a/b", nil)},
	} {
		if got, err := f.Route(ops); got != want || err != nil {
			t.Errorf("Route(%+v) = %d, %v; want %d", ops, got, err, want)
		}
	}
	_, err := f.Route([]tree.Op{tree.Put("/app", nil), tree.Put("/app/jobs/a", nil)})
	wantOpError(t, err, 1, "/app/jobs/a", op.ErrCrossShard)
	_, err = f.Route([]tree.Op{tree.Put("/app/jobs/a", nil), tree.Put("relative", nil)})
	wantOpError(t, err, 1, "relative", tree.ErrBadPath)
}

func TestShardKeepsToItsOwnPaths(t *testing.T) {
	_, root, jobs, done := nestedShards(t)
	mustFail(t, root, op.ErrMoved, tree.Delete("/missing", 0), tree.Set("/app/jobs", nil, 0))
	mustFail(t, root, op.ErrMoved, tree.CheckAbsent("/app/jobs/a/b"))
	mustFail(t, root, op.ErrCrossShard, tree.DeleteAll("/app"))
	mustFail(t, root, tree.ErrNotEmpty, tree.Delete("/app/jobs-b", 0), tree.Delete("/app", 0))
	mustFail(t, jobs, op.ErrMoved, tree.Put("/app/jobs-b", nil))
	mustFail(t, jobs, op.ErrMoved, tree.Create("/app/jobs", nil, tree.Sequential()))
	mustFail(t, jobs, tree.ErrNodeExists, tree.Create("/app/jobs", nil))
	mustFail(t, done, op.ErrCrossShard, tree.DeleteAll("/app/jobs/done"))
	mustFail(t, done, op.ErrCrossShard, tree.Delete("/app/jobs/done", 0))
}

func TestMount(t *testing.T) {
	_, root, _, _ := nestedShards(t)
	if created, err := root.Mount("/app/jobs", 2, 0); created != root.lookup("/app/jobs").created || err != nil {
		t.Errorf("mounting again gave %d, %v", created, err)
	}
	mustApply(t, root, tree.Create("/ephemeral", nil, tree.Ephemeral(1)))
	for path, want := range map[string]error{
		"/":            tree.ErrNodeExists,
		"/app":         tree.ErrNodeExists,
		"/app/jobs":    tree.ErrNodeExists,
		"/app/jobs/a":  op.ErrMoved,
		"/ephemeral/a": tree.ErrEphemeralParent,
		"/trailing/":   tree.ErrBadPath,
	} {
		_, err := root.Mount(path, 4, 0)
		wantOpError(t, err, 0, path, want)
	}
}

func TestSealAndUnmount(t *testing.T) {
	const path = "/app/jobs/done"
	f, _, jobs, done := nestedShards(t)
	wantOpError(t, done.Seal(), 0, path, tree.ErrNotEmpty)
	done.Raise(1000)
	mustApply(t, done, tree.Delete(path+"/x", 0))
	for range 2 {
		wantEqual(t, "error of Seal", done.Seal(), nil)
	}
	done, err := Load(path, disk{}.save(done.Unsaved()).records)
	if err != nil {
		t.Fatal(err)
	}
	mustFail(t, done, op.ErrMoved, tree.Put(path, nil))
	_, err = done.Mount(path+"/a", 4, 0)
	wantOpError(t, err, 0, path+"/a", op.ErrMoved)

	jobs.Unmount(path, 4, 0, 0)
	wantEqual(t, "mounts after unmounting another shard", snapshotOf(jobs).Mounts(), []Mount{{path, 3}})
	jobs.Unmount(path, 3, done.revision, 0)
	wantEqual(t, "shard", f.With(2, snapshotOf(jobs)).Locate(path), 2)
	if n := mustApply(t, jobs, tree.Create(path, nil))[0]; n.Created <= done.revision {
		t.Errorf("tokens fell from %d to %d", done.revision, n.Created)
	}
}

func TestViewScansFromAnyPoint(t *testing.T) {
	tr := New("/", 0, 0)
	for _, prefix := range []string{"/p/", "/q/W-", "/q/R-", "/q/W-", "/q/sub/", "/r/"} {
		mustApply(t, tr, tree.Create(prefix, nil, tree.Sequential(), tree.Parents()))
	}
	const first, second, third = "/q/W-0000000000", "/q/R-0000000001", "/q/W-0000000002"
	view := viewOf(tr)
	wantEqual(t, "up", pathsOf(withoutNumbers(view.Ascend("/q", 1))), []string{second, third})
	wantEqual(t, "down", pathsOf(withoutNumbers(view.Descend("/q", 1))), []string{second, first})
	wantEqual(t, "down from the top", pathsOf(withoutNumbers(view.Descend("/q", math.MaxUint64))), []string{third, second, first})
	wantEqual(t, "after a child", pathsOf(view.ChildrenAfter("/q", "W-0000000000")), []string{third, "/q/sub"})
	wantEqual(t, "after any name", pathsOf(view.ChildrenAfter("/", "p/x")), []string{"/q", "/r"})
	names, _ := view.Children("/q")
	wantEqual(t, "names", names, []string{"R-0000000001", "W-0000000000", "W-0000000002", "sub"})

	for _, bad := range []string{"", "q", "/q/"} {
		_, err := view.Exists(bad)
		wantOpError(t, err, 0, bad, tree.ErrBadPath)
		_, err = view.Children(bad)
		wantOpError(t, err, 0, bad, tree.ErrBadPath)
		wantEqual(t, "nodes at a bad path", slices.Concat(
			pathsOf(view.Walk(bad)), pathsOf(view.ChildrenAfter(bad, "")), pathsOf(withoutNumbers(view.Ascend(bad, 0)))), nil)
	}
	// Go panics if an iterator goes on after a break.
	for n := range view.Walk("/") {
		if n.Path == first {
			break
		}
	}
}
