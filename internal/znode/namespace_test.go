package znode

import (
	"testing"

	"github.com/paddock/paddock/tree"
)

func TestNamespaceHoldsWritesIn(t *testing.T) {
	const ns = Namespace("/app")
	relative := []tree.Op{tree.Put("/", nil), tree.Put("/a", nil), tree.Create("/", nil, tree.Sequential())}
	ops, err := ns.Ops(relative)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "the caller's op", relative[1].Path, "/a")

	tr := New("/", 0, 0)
	var reported []string
	for _, n := range mustApply(t, tr, ops...) {
		reported = append(reported, ns.Node(n).Path)
	}
	wantEqual(t, "reported", reported, []string{"/", "/a", "/0000000001"})
	wantEqual(t, "stored", pathsOf(viewOf(tr).Walk("/")), []string{"/", "/app", "/app/0000000001", "/app/a"})
	wantEqual(t, "a sibling's path", ns.Relative("/app-b"), "/app-b")

	for _, o := range []tree.Op{
		tree.Delete("/", 0), tree.DeleteAll("/"), tree.Put("-b", nil), tree.Put("/../b", nil), tree.Create("", nil, tree.Sequential()),
	} {
		_, err := ns.Ops([]tree.Op{o})
		wantOpError(t, err, 0, o.Path, tree.ErrBadPath)
	}
}

func TestConfine(t *testing.T) {
	tr := New("/", 0, 0)
	limit := tree.Quota{Nodes: 5}
	mustApply(t, tr, tree.Put("/app-b", nil), tree.Create("/app/q/", nil, tree.Sequential(), tree.Parents()), tree.SetQuota("/app", limit))
	view := Confine(viewOf(tr), "/app")

	entry := []string{"/q/0000000000"}
	wantEqual(t, "walk", pathsOf(view.Walk("/")), []string{"/", "/q", entry[0]})
	wantEqual(t, "page", pathsOf(view.ChildrenAfter("/q", "")), entry)
	wantEqual(t, "up", pathsOf(withoutNumbers(view.Ascend("/q", 0))), entry)
	wantEqual(t, "down", pathsOf(withoutNumbers(view.Descend("/q", 1))), entry)
	wantEqual(t, "nested", pathsOf(Confine(view, "/q").Walk("/")), []string{"/", "/0000000000"})
	wantEqual(t, "revision", view.Revision("/"), tr.revision)
	root, _ := view.Get("/")
	wantEqual(t, "root", root.Path, "/")
	used, gotLimit, _ := view.Usage("/")
	wantEqual(t, "usage and limit", []tree.Quota{used, gotLimit}, []tree.Quota{{Nodes: 3}, limit})

	_, err := view.Children("/missing")
	wantOpError(t, err, 0, "/missing", tree.ErrNoNode)
	_, err = view.Exists("-b")
	wantOpError(t, err, 0, "-b", tree.ErrBadPath)
	wantEqual(t, "walk of a sibling", pathsOf(view.Walk("-b")), nil)
}
