package hub

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
)

// A testShard drives one shard of a hub, as the engine would.
type testShard struct {
	*znode.Tree
	t   *testing.T
	hub *Hub
	id  uint64
}

func newRoot(t *testing.T) *testShard {
	return &testShard{znode.New("/", 0, 0), t, New(), znode.RootShard}
}

// mount makes a stub and its shard, and tells the hub of neither.
func (s *testShard) mount(path string, id uint64) *testShard {
	created, err := s.Mount(path, id, 0)
	if err != nil {
		s.t.Fatal(err)
	}
	return &testShard{znode.New(path, created-1, 0), s.t, s.hub, id}
}

func (s *testShard) apply(ops ...tree.Op) *testShard {
	txn, err := znode.EncodeTxn(nil, ops)
	if err == nil {
		_, err = znode.DecodeResult(s.Apply(txn, 0, nil, nil), ops)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return s
}

func (s *testShard) put(path string) *testShard { return s.apply(tree.Put(path, nil)) }

func (s *testShard) seal() *testShard {
	if err := s.Seal(); err != nil {
		s.t.Fatal(err)
	}
	return s
}

func (s *testShard) unmount(child *testShard) *testShard {
	last, _ := child.Publish()
	s.Unmount(last.Root(), child.id, last.Revision(), 0)
	return s
}

func (s *testShard) publish() {
	snapshot, changes := s.Publish()
	s.hub.Publish(s.id, snapshot, changes)
}

func (s *testShard) reset() {
	snapshot, _ := s.Publish()
	s.hub.Reset(s.id, snapshot)
}

func (s *testShard) drop() { s.hub.Reset(s.id, nil) }

func (s *testShard) subscribe(path string, reach Reach) *Subscription {
	sub, err := s.hub.Subscribe(Request{Scope: Scope{path, reach}, Bound: Weight{100, 1 << 20}})
	if err != nil {
		s.t.Fatal(err)
	}
	return sub
}

// drain describes all that sub has ready, as in "+/created ~/changed -/deleted lag".
func drain(sub *Subscription) (seen []string) {
	signs := map[znode.ChangeKind]string{znode.Created: "+", znode.Changed: "~", znode.Deleted: "-"}
	for {
		d, ok, err := sub.Take()
		if errors.Is(err, ErrLagged) {
			seen = append(seen, "lag")
		}
		if !ok {
			return seen
		}
		seen = append(seen, signs[d.Kind]+d.Node.Path)
	}
}

func expect(t *testing.T, sub *Subscription, want ...string) {
	t.Helper()
	if got := drain(sub); !slices.Equal(got, want) {
		t.Errorf("%v saw %q, want %q", sub.scope, got, want)
	}
}

func TestResetLagsOnlyThoseWhoMayHaveMissedSomething(t *testing.T) {
	root := newRoot(t)
	child := root.mount("/m", 2)
	root.publish()
	child.reset()
	all, beside, inside := root.subscribe("/", Subtree), root.subscribe("/a", Node), root.subscribe("/m", Subtree)

	root.put("/a").publish()
	root.reset() // at the same revision
	expect(t, all, "+/a")

	child.put("/m/x").reset()
	expect(t, all, "lag")
	expect(t, inside, "lag")

	inside = root.subscribe("/m", Subtree)
	root.put("/a").publish()
	root.put("/a").reset()
	expect(t, beside, "+/a", "~/a", "lag")
	expect(t, inside)
	if n := root.hub.Watchers(); n != 1 {
		t.Errorf("%d watchers, want 1", n)
	}
}

func TestMountRaces(t *testing.T) {
	start := func(root, child *testShard) { root.publish(); child.reset() }
	for name, test := range map[string]struct {
		run  func(root, child *testShard)
		want []string
	}{
		"shard before stub": {func(root, child *testShard) {
			child.reset()
			root.publish()
			child.put("/m/x").publish()
		}, []string{"+/m", "+/m/x"}},
		"changes before stub": {func(root, child *testShard) {
			child.reset()
			child.put("/m/x").publish()
			root.publish()
		}, []string{"lag"}},
		"first state is not empty": {func(root, child *testShard) {
			start(root, child.put("/m/x"))
		}, []string{"+/m", "lag"}},
		"stub goes, then shard": {func(root, child *testShard) {
			start(root, child)
			child.seal().publish()
			root.unmount(child).publish()
			child.drop()
		}, []string{"+/m", "-/m"}},
		"shard goes, then stub": {func(root, child *testShard) {
			start(root, child)
			child.seal().publish()
			child.drop()
			root.unmount(child).publish()
		}, []string{"+/m", "-/m"}},
		"stub goes while the shard is behind": {func(root, child *testShard) {
			start(root, child)
			child.put("/m/x").apply(tree.Delete("/m/x", 0)).seal()
			root.unmount(child).publish()
		}, []string{"+/m", "lag"}},
		"shard goes with nodes": {func(root, child *testShard) {
			start(root, child)
			child.put("/m/x").publish()
			child.drop()
		}, []string{"+/m", "+/m/x", "lag"}},
		"shard never runs here": {func(root, child *testShard) {
			root.unmount(child).publish()
		}, []string{"lag"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := newRoot(t)
			sub, bystander := root.subscribe("/", Subtree), root.subscribe("/mm", Subtree)
			test.run(root, root.mount("/m", 2))
			expect(t, sub, test.want...)
			expect(t, bystander)
		})
	}
}

func TestStubLagsThoseWhoCameAfterItsShardsChanges(t *testing.T) {
	root := newRoot(t)
	root.mount("/m", 2).put("/m/x").reset()
	sub := root.subscribe("/m/x", Node)
	root.publish()
	expect(t, sub, "lag")
}

func TestResumingAcrossMountAndUnmount(t *testing.T) {
	root := newRoot(t)
	scope := Scope{"/m/x", Node}
	resume := func(from Positions) (*Subscription, error) {
		return root.hub.Subscribe(Request{Scope: scope, Start: FromPositions, Positions: from})
	}
	before := root.hub.present(scope)
	child := root.mount("/m", 2)
	root.publish()
	child.reset()
	child.put("/m/x").apply(tree.Delete("/m/x", 0)).seal().publish()
	during := root.hub.present(scope)

	sub, err := resume(before)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, sub, "+/m/x", "-/m/x")

	root.unmount(child).publish()
	child.drop()
	for _, from := range []Positions{before, during} {
		if _, err := resume(from); !errors.Is(err, ErrHistoryGone) {
			t.Errorf("resuming from %v: %v, want ErrHistoryGone", from, err)
		}
	}
}

func TestHistoriesShareOneBound(t *testing.T) {
	root := newRoot(t)
	shards := []*testShard{root, root.mount("/a", 2), root.mount("/b", 3)}
	root.publish()
	for _, busy := range shards[1:] {
		busy.reset()
		for range 100 {
			busy.apply(tree.Set(root.hub.shard(busy.id).root, make([]byte, 100<<10), tree.AnyVersion)).publish()
		}
	}
	total := 0
	for _, s := range root.hub.shards {
		total += s.history.bytes
	}
	if total > historyBytes || total < historyBytes*9/10 {
		t.Errorf("histories hold %d bytes, want just under %d", total, historyBytes)
	}
	if n := root.hub.shard(root.id).history.changes.len; n != 2 {
		t.Errorf("the quiet shard has %d of its 2 changes", n)
	}
}

func TestRingMatchesSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var r ring[int]
	var want []int
	for i := 0; i < 5000 || len(want) > 0; i++ {
		if len(want) == 0 || i < 5000 && random.IntN(3) > 0 {
			r.push(i)
			want = append(want, i)
		} else if got := r.pop(); got == want[0] {
			want = want[1:]
		} else {
			t.Fatalf("popped %d, want %d", got, want[0])
		}
	}
	if len(r.slots) > smallRing {
		t.Errorf("an empty ring keeps %d slots", len(r.slots))
	}
}
