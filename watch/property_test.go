package watch_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A follower reads a scope by fits and starts, through a series of watchers.
type follower struct {
	path      string
	scope     watch.Scope
	watcher   *watch.Watcher
	got, want map[uint64][]watch.Event // by shard, and under 0 the initial listing
	listing   bool
}

func (f *follower) covers(p string) bool {
	return p == f.path ||
		f.scope == watch.Children && path.Dir(p) == f.path ||
		f.scope == watch.Subtree && strings.HasPrefix(p, strings.TrimSuffix(f.path, "/")+"/")
}

func newFollower(m *member, path string, scope watch.Scope) *follower {
	f := &follower{path: path, scope: scope, listing: true}
	f.got, f.want = map[uint64][]watch.Event{}, map[uint64][]watch.Event{}
	f.watcher = m.watch(path, scope, watch.Initial(), watch.Backlog(8, 1<<20))
	for node := range m.Hub.Forest().Walk("/") {
		if f.covers(node.Path) {
			f.want[0] = append(f.want[0], watch.Event{Type: watch.Created, Node: node, Revision: node.Modified})
		}
	}
	f.want[0] = append(f.want[0], watch.Event{Type: watch.Synced, Revision: m.Hub.Forest().Revision(path)})
	return f
}

// note adds to what f should see.
func (f *follower) note(shard uint64, changes []znode.Change) {
	types := map[znode.ChangeKind]watch.EventType{znode.Created: watch.Created, znode.Changed: watch.Changed, znode.Deleted: watch.Deleted}
	for _, c := range changes {
		if !f.covers(c.Record.Path) {
			continue
		}
		want := f.want[shard]
		if last := len(want) - 1; last >= 0 && want[last].Revision == c.Revision {
			want[last].More = true
		}
		f.want[shard] = append(want, watch.Event{Type: types[c.Kind], Node: c.Record.Node(), Revision: c.Revision})
	}
}

// read takes an event or recovers from a lag, and reports whether it did either.
func (f *follower) read(m *member) bool {
	event, ok, err := poll(f.watcher)
	if errors.Is(err, watch.ErrLagged) {
		f.resume(m)
		return true
	}
	m.must(err)
	if ok {
		shard := uint64(0)
		if !f.listing {
			shard = m.Hub.Forest().Locate(event.Node.Path)
		}
		f.got[shard] = append(f.got[shard], event)
		f.listing = f.listing && event.Type != watch.Synced
	}
	return ok
}

func (f *follower) resume(m *member) {
	text, err := f.watcher.Cursor().MarshalText()
	m.must(err)
	var cursor watch.Cursor
	m.must(cursor.UnmarshalText(text))
	f.watcher.Close()
	f.watcher = m.watch(f.path, f.scope, watch.From(cursor), watch.Backlog(8, 1<<20))
}

func TestEveryWatcherSeesTheTrueHistory(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			randomPath := func(leastDepth int) string {
				p := "/"
				for range leastDepth + random.IntN(3) {
					p = path.Join(p, []string{"a", "ab", "b"}[random.IntN(3)])
				}
				return p
			}
			m := newMember(t)
			m.mount("/a")
			m.mount("/a/b")
			m.mount("/b/a")
			var followers []*follower
			for step := range 400 {
				if step%20 == 0 {
					followers = append(followers, newFollower(m, randomPath(0), watch.Scope(random.IntN(3))))
				}
				for range random.IntN(6) {
					p := randomPath(1)
					ops := []tree.Op{put(p, fmt.Sprint(step)), put(randomPath(1), ""), remove(p)}
					_, _ = m.apply(ops[random.IntN(2) : 2+random.IntN(2)]...) // many fail, and must leave no event
				}
				shard := 1 + random.Uint64N(uint64(len(m.trees)))
				changes := m.publish(shard)
				for _, f := range followers {
					f.note(shard, changes)
					for random.IntN(3) == 0 && f.read(m) {
						if !f.listing && random.IntN(10) == 0 {
							f.resume(m)
						}
					}
				}
			}
			for _, f := range followers {
				for f.read(m) {
					continue
				}
				if !reflect.DeepEqual(f.got, f.want) {
					t.Fatalf("%v of %s:\ngot  %v\nwant %v", f.scope, f.path, f.got, f.want)
				}
			}
		})
	}
}
