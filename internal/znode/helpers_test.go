package znode

import (
	"bytes"
	"errors"
	"iter"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/paddock/paddock/tree"
)

const deadSession = 99

func isAlive(id tree.SessionID) bool { return id != deadSession }

// applyAt takes ops the whole way, as the engine does.
func applyAt(t *Tree, now int64, ops ...tree.Op) ([]tree.Node, error) {
	txn, err := EncodeTxn(nil, ops)
	if err != nil {
		return nil, err
	}
	result := t.Apply(txn, now, isAlive, nil)
	clear(txn) // shows up any reference that the tree has kept
	return DecodeResult(result, ops)
}

func mustApply(tb testing.TB, t *Tree, ops ...tree.Op) []tree.Node {
	tb.Helper()
	nodes, err := applyAt(t, 0, ops...)
	if err != nil {
		tb.Fatal(err)
	}
	return nodes
}

func mustFail(tb testing.TB, t *Tree, want error, ops ...tree.Op) {
	tb.Helper()
	_, err := applyAt(t, 0, ops...)
	wantOpError(tb, err, len(ops)-1, ops[len(ops)-1].Path, want)
}

func wantOpError(tb testing.TB, err error, index int, path string, cause error) {
	tb.Helper()
	if e, ok := errors.AsType[*tree.OpError](err); !ok || e.Index != index || e.Path != path || !errors.Is(e, cause) {
		tb.Fatalf("got error %v, want %v", err, &tree.OpError{Index: index, Path: path, Err: cause})
	}
}

func wantEqual[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func snapshotOf(t *Tree) *Snapshot {
	s, _ := t.Publish()
	return s
}

func viewOf(t *Tree) *Forest { return NewForest().With(RootShard, snapshotOf(t)) }

func pathsOf(nodes iter.Seq[tree.Node]) (paths []string) {
	for n := range nodes {
		paths = append(paths, n.Path)
	}
	return paths
}

func withoutNumbers(nodes iter.Seq2[uint64, tree.Node]) iter.Seq[tree.Node] {
	return func(yield func(tree.Node) bool) {
		nodes(func(_ uint64, n tree.Node) bool { return yield(n) })
	}
}

// A disk stands in for the engine's store.
type disk map[string][]byte

func (d disk) save(records iter.Seq2[[]byte, []byte]) disk {
	for key, value := range records {
		if value == nil {
			delete(d, string(key))
		} else {
			d[string(key)] = bytes.Clone(value)
		}
	}
	return d
}

func (d disk) records(yield func(key, value []byte) bool) {
	for _, k := range slices.Sorted(maps.Keys(d)) {
		key, value := []byte(k), bytes.Clone(d[k])
		if !yield(key, value) {
			return
		}
		clear(key)
		clear(value)
	}
}
