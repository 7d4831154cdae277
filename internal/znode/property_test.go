package znode

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/paddock/paddock/tree"
)

func TestTreeMatchesModel(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w := workload{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), tree: New("/", 0, 0), model: newModel(), disk: disk{}}
			var deferredChecks []func()
			for now := range int64(500) {
				w.step(now)
				s, changes := w.tree.Publish()
				w.checkChanges(changes)
				checkSnapshot(t, s, w.model)
				if w.IntN(25) == 0 {
					then := *w.model
					deferredChecks = append(deferredChecks, func() { checkSnapshot(t, s, &then) })
					w.save()
				}
			}
			for _, check := range deferredChecks {
				check()
			}
		})
	}
}

// A workload gives a tree and a model the same random work.
type workload struct {
	*testing.T
	*rand.Rand
	tree    *Tree
	model   *model
	disk    disk
	pending func() // a save that was frozen earlier and has yet to run
}

func (w *workload) step(now int64) {
	switch w.IntN(20) {
	case 0:
		id := w.session()
		w.tree.EndSession(id, now)
		w.model.removeIf(now, func(n tree.Node) bool { return n.Owner == id })
	case 1, 2:
		target := w.node()
		modified := target.Modified - tree.Revision(w.IntN(2))
		w.tree.Expire(target.Path, modified, now)
		w.model.removeIf(now, func(n tree.Node) bool {
			return n.Path == target.Path && n.TTL > 0 && n.Modified == modified && n.NumChildren == 0
		})
	default:
		ops := make([]tree.Op, 1+w.IntN(2)*w.IntN(5))
		for i := range ops {
			ops[i] = w.op()
		}
		got, err := applyAt(w.tree, now, ops...)
		want, wantErr := w.model.apply(now, ops)
		if wantEqual(w.T, fmt.Sprintf("error of %+v", ops), err, wantErr); err == nil {
			wantEqual(w.T, fmt.Sprintf("results of %+v", ops), got, want)
		}
	}
}

// save writes late, as the engine does, and at times restarts from the disk.
func (w *workload) save() {
	if w.pending != nil {
		w.pending()
	}
	unsaved, then := w.tree.Unsaved(), *w.model
	var loaded *Tree
	w.pending = func() {
		var err error
		if loaded, err = Load("/", w.disk.save(unsaved).records); err != nil {
			w.Fatal(err)
		}
		checkSnapshot(w.T, snapshotOf(loaded), &then)
	}
	if w.IntN(3) == 0 {
		w.pending()
		w.tree, w.pending = loaded, nil
	}
}

func (w *workload) op() tree.Op {
	n := w.node()
	p, version := n.Path, []int64{tree.AnyVersion, n.Version, n.Version, 1}[w.IntN(4)]
	if p == "/" || w.IntN(8) == 0 {
		p = w.newPath()
	}
	switch w.IntN(16) {
	case 0, 1:
		return tree.Set(p, w.data(), version)
	case 2, 3:
		return tree.Delete(p, version)
	case 4:
		return tree.DeleteAll(p)
	case 5:
		return tree.Check(p, version)
	case 6:
		return tree.CheckCreated(p, n.Created-tree.Revision(w.IntN(4)/3))
	case 7:
		return tree.CheckAbsent(w.newPath())
	case 8:
		return tree.Put(w.newPath(), w.data())
	case 9:
		return tree.SetQuota(p, tree.Quota{Nodes: 2 * w.Int64N(3), Bytes: 4 * w.Int64N(3)})
	}
	var none tree.CreateOption
	oneOf := func(opts ...tree.CreateOption) tree.CreateOption { return opts[w.IntN(len(opts))] }
	return tree.Create(w.newPath(), w.data(),
		oneOf(none, none, tree.Sequential()),
		oneOf(none, tree.Parents(), tree.ContainerParents()),
		oneOf(none, tree.Ephemeral(w.session()), tree.Container(), tree.TTL(time.Minute)))
}

func (w *workload) node() tree.Node {
	paths := slices.Sorted(maps.Keys(w.model.nodes))
	return w.model.nodes[paths[w.IntN(len(paths))]].Node
}

// newPath draws on names that sort around the slash, or collide with sequential ones.
func (w *workload) newPath() string {
	names := []string{"a", "a-b", "a0", "é", "a0000000001"}
	p := "/"
	for range 1 + w.IntN(3) {
		p = path.Join(p, names[w.IntN(len(names))])
	}
	return p
}

func (w *workload) session() tree.SessionID {
	return []tree.SessionID{1, 1, 2, 2, 3, math.MaxUint64, deadSession}[w.IntN(7)]
}

func (w *workload) data() []byte {
	return [][]byte{nil, []byte("x"), []byte("yyy"), []byte("zzzzzz")}[w.IntN(4)]
}

// checkChanges leaves the order of unrelated deletions free, but each change
// must make sense after those before it.
func (w *workload) checkChanges(changes []Change) {
	var got []modelChange
	for _, c := range changes {
		if c.Kind == Deleted && c.Record.NumChildren() > 0 {
			w.Fatalf("%s was deleted before its children", c.Record.Path)
		}
		got = append(got, modelChange{c.Kind, c.Record.Node(), c.Revision})
	}
	wantEqual(w.T, "changes", sortDeletions(got), sortDeletions(w.model.changes))
}

func sortDeletions(changes []modelChange) []modelChange {
	for start, end := 0, 0; start < len(changes); start = end + 1 {
		for end = start; end < len(changes) && changes[end].Kind == Deleted; {
			end++
		}
		slices.SortFunc(changes[start:end], func(a, b modelChange) int { return cmp.Compare(a.Node.Path, b.Node.Path) })
	}
	return changes
}

func checkSnapshot(t *testing.T, s *Snapshot, m *model) {
	view := NewForest().With(RootShard, s)
	var nodes []tree.Node
	var expiring []string
	children, owners := map[string][]tree.Node{}, map[tree.SessionID]bool{}
	for _, p := range m.subtree("/") {
		n := m.nodes[p].Node
		nodes = append(nodes, n)
		if p != "/" {
			children[path.Dir(p)] = append(children[path.Dir(p)], n)
		}
		if n.Owner != 0 {
			owners[n.Owner] = true
		}
		if n.TTL != 0 {
			expiring = append(expiring, p)
		}
	}
	wantEqual(t, "revision", view.Revision("/"), m.revision)
	wantEqual(t, "length", s.Len(), len(nodes))
	wantEqual(t, "walk", slices.Collect(view.Walk("/")), nodes)
	wantEqual(t, "owners", slices.Collect(s.Owners()), slices.Sorted(maps.Keys(owners)))
	wantEqual(t, "whether 2 owns a node", s.Owns(2), owners[2])
	for r := range s.Expiring() {
		expiring = slices.DeleteFunc(expiring, func(p string) bool { return p == r.Path })
	}
	wantEqual(t, "TTL nodes not listed", len(expiring), 0)

	for p, n := range m.nodes {
		used, limit, limited := view.Usage(p)
		if limited || n.limit != (tree.Quota{}) {
			wantEqual(t, "usage and limit of "+p, []tree.Quota{used, limit}, []tree.Quota{m.usage(p), n.limit})
		}
		queue := slices.DeleteFunc(children[p], func(n tree.Node) bool { return !n.Sequential })
		slices.SortFunc(queue, func(a, b tree.Node) int { return cmp.Compare(a.Number, b.Number) })
		if got := slices.Collect(withoutNumbers(view.Ascend(p, 0))); len(got)+len(queue) > 0 {
			wantEqual(t, "queue of "+p, got, queue)
		}
	}
}
