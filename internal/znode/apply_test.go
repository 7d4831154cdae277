package znode

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/tree"
)

func TestFailedTransactionLeavesNothing(t *testing.T) {
	tr := New("/", 0, 0)
	mustApply(t, tr, tree.Put("/queue", nil), tree.Put("/value", []byte("old")))
	before := slices.Collect(viewOf(tr).Walk("/"))
	tr.Unsaved()

	enqueue := tree.Create("/queue/", nil, tree.Ephemeral(1), tree.Sequential())
	mustFail(t, tr, tree.ErrBadVersion, enqueue, tree.Set("/value", []byte("new"), 0), tree.Check("/value", 0))

	wantEqual(t, "stored records", len(disk{}.save(tr.Unsaved())), 1)
	tr.Raise(100) // or Publish would return the snapshot from before
	s, changes := tr.Publish()
	wantEqual(t, "changes", changes, nil)
	wantEqual(t, "nodes", slices.Collect(viewOf(tr).Walk("/")), before)
	wantEqual(t, "whether the session owns a node", s.Owns(1), false)
	wantEqual(t, "next name", mustApply(t, tr, enqueue)[0].Path, "/queue/0000000000")
}

func TestCountersCrossTheirOldLimits(t *testing.T) {
	for _, limit := range []int64{1 << 31, 1 << 32, 1e10, 1e11, 1e18} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			const span = 6
			start := limit - span/2
			tr := New("/", tree.Revision(start)-2, 0)
			mustApply(t, tr, tree.Create("/q", nil))
			fresh := tr.lookup("/q")
			aged := fresh.withExtra(extra{childVersion: 2 * start})
			aged.version = start
			tr.swap(fresh, aged)

			var queue []tree.Node
			for i := range int64(span) {
				entry := mustApply(t, tr, tree.Set("/q", nil, start+i), tree.Create("/q/n-", nil, tree.Sequential()))[1]
				mustFail(t, tr, tree.ErrBadVersion, tree.Set("/q", nil, start+i))
				wantEqual(t, "number", entry.Number, uint64(start+i))
				wantEqual(t, "token", entry.Created, tree.Revision(start+i+1))
				queue = append(queue, entry)
			}
			loaded, err := Load("/", disk{}.save(tr.Unsaved()).records)
			if err != nil {
				t.Fatal(err)
			}
			view := viewOf(loaded)
			wantEqual(t, "queue order", slices.Collect(withoutNumbers(view.Ascend("/q", 0))), queue)
			wantEqual(t, "name order", slices.Collect(view.ChildrenAfter("/q", "")), queue)
		})
	}
}

func TestSuffix(t *testing.T) {
	for number, suffix := range map[uint64]string{
		0:              "0000000000",
		9_999_999_999:  "9999999999",
		10_000_000_000: "a10000000000",
		math.MaxUint64: "j18446744073709551615",
	} {
		wantEqual(t, "suffix", withSuffix("", number), suffix)
		wantEqual(t, "number", parseSuffix(suffix), number)
	}
}

func TestContainersGoAtTheEndOfTheTransaction(t *testing.T) {
	tr := New("/", 0, 0)
	join := tree.Create("/locks/x/", nil, tree.Ephemeral(1), tree.Sequential(), tree.ContainerParents())
	first := mustApply(t, tr, join, tree.Create("/unused", nil, tree.Container()))[0]
	second := mustApply(t, tr, tree.Delete(first.Path, 0), join)[1]
	wantEqual(t, "number in a container that was briefly empty", second.Number, 1)

	tr.Publish()
	tr.EndSession(1, 0)
	_, changes := tr.Publish()
	var deleted []string
	for _, c := range changes {
		deleted = append(deleted, c.Record.Path)
		wantEqual(t, "revision", c.Revision, second.Created+1)
	}
	wantEqual(t, "deleted", deleted, []string{second.Path, "/locks/x", "/locks"})

	mustApply(t, tr, tree.Put("/unused/a", nil), tree.DeleteAll("/unused"), tree.Create("/unused", nil, tree.Container()))
	wantEqual(t, "left", pathsOf(viewOf(tr).Walk("/")), []string{"/", "/unused"})
}

func TestOnlyAChangeMakesANewSnapshot(t *testing.T) {
	tr := New("/", 0, 0)
	before := snapshotOf(tr)
	mustApply(t, tr)
	mustApply(t, tr, tree.Check("/", 0), tree.CheckAbsent("/a"), tree.SetQuota("/", tree.Quota{}))
	mustFail(t, tr, op.ErrExpired, tree.Put("/a", nil), tree.Create("/b", nil, tree.Ephemeral(deadSession)))
	tr.EndSession(1, 0)
	tr.Expire("/", before.Revision(), 0)
	tr.Raise(0)
	if snapshotOf(tr) != before {
		t.Error("got a new snapshot")
	}
}

func TestMissingParentsAreBounded(t *testing.T) {
	tr := New("/", 0, 0)
	const parentsEach = tree.MaxDepth - 1
	var ops []tree.Op
	for i := range tree.MaxTxnParents/parentsEach + 1 {
		ops = append(ops, tree.Put(fmt.Sprint("/", i, strings.Repeat("/a", parentsEach)), nil))
	}
	mustFail(t, tr, tree.ErrTooLarge, ops...)
	wantEqual(t, "nodes", tr.nodes.Len(), 1)
	mustApply(t, tr, ops[1:]...)
}

func TestDataIsNeverShared(t *testing.T) {
	tr := New("/", 0, 0)
	data := []byte("data")
	result := mustApply(t, tr, tree.Put("/a", data))[0]
	clear(data)
	wantEqual(t, "result", string(result.Data), "data")
	view := viewOf(tr)
	for range 2 {
		n, _ := view.Get("/a")
		wantEqual(t, "read", string(n.Data), "data")
		clear(n.Data)
	}
}

func TestSetAllocatesOnlyItsRecordAndData(t *testing.T) {
	d := newDriver(t, math.MaxInt, 10)
	txn, _ := EncodeTxn(nil, []tree.Op{tree.Set(benchPath(3), benchValue, tree.AnyVersion)})
	wantEqual(t, "allocations", testing.AllocsPerRun(100, func() { d.result = d.Apply(txn, 0, isAlive, d.result[:0]) }), 2)
}
