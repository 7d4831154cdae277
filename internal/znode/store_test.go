package znode

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/tree"
)

// variedTree has a node of every kind.
func variedTree(tb testing.TB) *Tree {
	tr := New("/", 0, 0)
	mustApply(tb, tr,
		tree.Put("/a/b", []byte("data")),
		tree.SetQuota("/a", tree.Quota{Nodes: 4, Bytes: 64}),
		tree.Create("/ttl", nil, tree.TTL(time.Second)),
		tree.Create("/lock/W-", nil, tree.Ephemeral(1), tree.Sequential(), tree.ContainerParents()))
	mustMount(tb, tr, "/mount", 2)
	return tr
}

func keyOf(path string) string { return string(nodeKey{uint16(depthOf(path)), path}.appendTo(nil)) }

func TestLoadRefusesAnyMissingRecord(t *testing.T) {
	whole := disk{}.save(variedTree(t).Unsaved())
	for key := range whole {
		d := maps.Clone(whole)
		delete(d, key)
		if _, err := Load("/", d.records); err == nil {
			t.Errorf("loaded a tree without %q", key)
		}
	}
}

func TestLoadNamesTheDamage(t *testing.T) {
	for want, damage := range map[string]func(disk){
		"root is missing":   func(d disk) { clear(d) },
		"has format 2":      func(d disk) { d[metaKey][0] = 2 },
		"newer than":        func(d disk) { d[metaKey][1] = 1 },
		"parent is missing": func(d disk) { d[keyOf("/x/y")] = d[keyOf("/a/b")] },
		"counts only 1":     func(d disk) { d[keyOf("/a/c")] = d[keyOf("/a/b")] },
		"contradicts":       func(d disk) { d[keyOf("/a/b")] = d[keyOf("/lock/W-0000000000")] },
		"malformed":         func(d disk) { d[keyOf("/a")] = d[keyOf("/a")][:3] },
		"not a node":        func(d disk) { d["z"] = []byte{} },
	} {
		d := disk{}.save(variedTree(t).Unsaved())
		damage(d)
		if _, err := Load("/", d.records); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}

func TestUnsavedListsEachTouchedNodeOnce(t *testing.T) {
	tr := variedTree(t)
	tr.Unsaved()
	for range 3 {
		mustApply(t, tr, tree.Put("/a/b", nil))
	}
	wantEqual(t, "paths held for a hot node", len(tr.unsaved), 1)
	mustApply(t, tr, tree.Put("/brief", nil), tree.Delete("/brief", 0), tree.Put("/brief", nil), tree.Delete("/brief", 0))

	var keys, deleted []string
	for key, value := range tr.Unsaved() {
		if keys = append(keys, string(key)); value == nil {
			deleted = append(deleted, string(key))
		}
	}
	wantEqual(t, "keys", keys, []string{metaKey, keyOf("/"), keyOf("/brief"), keyOf("/a/b")})
	wantEqual(t, "deleted", deleted, []string{keyOf("/brief")})
}

// The race detector gives this test its teeth.
func TestSavingAndReadingRunBesideWrites(t *testing.T) {
	d := newDriver(t, 3, 500)
	view, unsaved := viewOf(d.Tree), d.Unsaved()
	var readers sync.WaitGroup
	var stored disk
	var seen []tree.Node
	readers.Go(func() { stored = disk{}.save(unsaved) })
	readers.Go(func() { seen = slices.Collect(view.Walk("/")) })
	for i := range 500 {
		d.apply(t, tree.Delete(benchPath(i), 0))
	}
	readers.Wait()

	loaded, err := Load("/", stored.records)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "nodes seen", len(seen), 502)
	wantEqual(t, "nodes stored", slices.Collect(viewOf(loaded).Walk("/")), seen)
}
