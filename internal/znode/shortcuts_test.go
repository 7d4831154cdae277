package znode

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paddock/paddock/tree"
)

// Every snapshot must find by path the very record that it lists, whatever has
// been written, undone or outgrown since.
func TestShortcutsShowNoSnapshotALaterState(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const paths = 200
	anyPath := func() string { return fmt.Sprint("/", random.IntN(paths)) }
	tr := New("/", 0, 0)
	var snapshots []*Snapshot
	for step := range 3000 {
		var ops []tree.Op
		for range 1 + random.IntN(3) {
			ops = append(ops, []tree.Op{
				tree.Put(anyPath(), []byte{byte(step)}),
				tree.Put(anyPath(), nil),
				tree.Delete(anyPath(), tree.AnyVersion),
				tree.SetQuota(anyPath(), tree.Quota{Nodes: random.Int64N(3)}),
			}[random.IntN(4)])
		}
		txn, err := EncodeTxn(nil, ops)
		if err != nil {
			t.Fatal(err)
		}
		tr.Apply(txn, 0, nil, nil)
		if snapshot, _ := tr.Publish(); step%50 == 0 {
			snapshots = append(snapshots, snapshot)
		}
	}
	for _, snapshot := range snapshots {
		listed := slices.Collect(snapshot.children(snapshot.Record("/"), ""))
		for i := range paths {
			path := fmt.Sprint("/", i)
			var want *Record
			if at := slices.IndexFunc(listed, func(r *Record) bool { return r.Path == path }); at >= 0 {
				want = listed[at]
			}
			if got := snapshot.Record(path); got != want {
				t.Fatalf("at revision %d, %s is %+v; want %+v", snapshot.Revision(), path, got, want)
			}
		}
	}
}
