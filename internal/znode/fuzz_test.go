package znode

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/tree"
)

// everyOp succeeds on variedTree.
var everyOp = []tree.Op{
	tree.Create("/lock/R-", []byte("x"), tree.Ephemeral(2), tree.Sequential()),
	tree.Create("/x/y", nil, tree.TTL(time.Hour), tree.ContainerParents()),
	tree.Set("/a/b", []byte("new"), 0),
	tree.Put("/a/c", nil),
	tree.Check("/a/b", 1),
	tree.CheckCreated("/a", 2),
	tree.CheckAbsent("/nothing"),
	tree.SetQuota("/", tree.Quota{Nodes: 100}),
	tree.Delete("/ttl", tree.AnyVersion),
	tree.DeleteAll("/a"),
}

func mustEncode(tb testing.TB, ops ...tree.Op) []byte {
	txn, err := EncodeTxn(nil, ops)
	if err != nil {
		tb.Fatal(err)
	}
	return txn
}

// checkRoundTrip uses Load as the judge of a tree's consistency.
func checkRoundTrip(t *testing.T, tr *Tree, d disk) {
	loaded, err := Load("/", d.save(tr.Unsaved()).records)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "loaded nodes", slices.Collect(viewOf(loaded).Walk("/")), slices.Collect(viewOf(tr).Walk("/")))
	wantEqual(t, "loaded mounts", snapshotOf(loaded).Mounts(), snapshotOf(tr).Mounts())
}

func FuzzApply(f *testing.F) {
	all := mustEncode(f, everyOp...)
	f.Add(all)
	f.Add(all[:len(all)/2])
	f.Add([]byte{})
	for _, o := range everyOp {
		f.Add(mustEncode(f, o))
	}
	f.Fuzz(func(t *testing.T, txn []byte) {
		tr := variedTree(t)
		d := disk{}.save(tr.Unsaved())
		before := maps.Clone(d)
		result := tr.Apply(txn, 1, isAlive, nil)
		checkRoundTrip(t, tr, d)
		if result[0] != succeeded {
			wantEqual(t, "disk after a failure", d, before)
			return
		}
		ops, _ := decodeTxn(nil, txn)
		if _, err := DecodeResult(result, ops); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzDecodeResult(f *testing.F) {
	tr, txn := variedTree(f), mustEncode(f, everyOp...)
	success := tr.Apply(txn, 1, isAlive, nil)
	f.Add(success)
	f.Add(success[:len(success)-1])
	f.Add(tr.Apply(txn, 1, isAlive, nil))
	f.Add([]byte{1, byte(len(everyOp))})
	f.Add([]byte{byte(len(outcomes)), 0})
	f.Fuzz(func(t *testing.T, result []byte) {
		if nodes, err := DecodeResult(result, everyOp); err == nil && len(nodes) != len(everyOp) {
			t.Fatalf("got %d nodes for %d operations", len(nodes), len(everyOp))
		}
	})
}

// FuzzLoad shows that whatever Load accepts is safe to read and write.
func FuzzLoad(f *testing.F) {
	var seed []byte
	for key, value := range variedTree(f).Unsaved() {
		f.Add(seed)
		seed = wire.AppendBytes(wire.AppendBytes(slices.Clip(seed), key), value)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, stream []byte) {
		tr, err := Load("/", func(yield func(key, value []byte) bool) {
			in := wire.NewReader(stream)
			for more := in.More(); more; {
				more = yield(in.Bytes(), in.Bytes()) && in.More()
			}
		})
		if err != nil {
			return
		}
		for _, o := range everyOp {
			_, _ = applyAt(tr, 1, o)
		}
		for id := range snapshotOf(tr).Owners() {
			tr.EndSession(id, 1)
		}
		wantEqual(t, "nodes reachable", len(pathsOf(viewOf(tr).Walk("/"))), tr.nodes.Len())
	})
}
