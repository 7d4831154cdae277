package watch_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/hub"
	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A member stands in for an engine: real trees and a real hub, driven directly.
type member struct {
	t testing.TB
	hub.Source
	trees map[uint64]*znode.Tree
}

func newMember(t testing.TB) *member {
	synced := func(context.Context, string, bool) error { return nil }
	return &member{
		t:      t,
		Source: hub.Source{Hub: hub.New(), Sync: synced, Cluster: func() uint64 { return 1 }},
		trees:  map[uint64]*znode.Tree{znode.RootShard: znode.New("/", 0, 0)},
	}
}

func (m *member) Watch(ctx context.Context, path string, scope watch.Scope, opts ...watch.Option) (*watch.Watcher, error) {
	return watch.Open(ctx, m.Source, path, scope, opts...)
}

func (m *member) watch(path string, scope watch.Scope, opts ...watch.Option) *watch.Watcher {
	m.t.Helper()
	w, err := m.Watch(context.Background(), path, scope, opts...)
	m.must(err)
	m.t.Cleanup(w.Close)
	return w
}

func (m *member) must(err error) {
	if err != nil {
		m.t.Helper()
		m.t.Fatal(err)
	}
}

// apply runs a transaction, and does not tell the hub.
func (m *member) apply(ops ...tree.Op) (shard uint64, err error) {
	if shard, err = m.Hub.Forest().Route(ops); err != nil {
		return 0, err
	}
	txn, err := znode.EncodeTxn(nil, ops)
	if err == nil {
		alive := func(tree.SessionID) bool { return true }
		_, err = znode.DecodeResult(m.trees[shard].Apply(txn, 0, alive, nil), ops)
	}
	return shard, err
}

func (m *member) publish(shard uint64) []znode.Change {
	snapshot, changes := m.trees[shard].Publish()
	m.Hub.Publish(shard, snapshot, changes)
	return changes
}

func (m *member) reset(shard uint64) {
	snapshot, _ := m.trees[shard].Publish()
	m.Hub.Reset(shard, snapshot)
}

// write applies and publishes a transaction, and returns its revision.
func (m *member) write(ops ...tree.Op) tree.Revision {
	shard, err := m.apply(ops...)
	m.must(err)
	return m.publish(shard)[0].Revision
}

// skip applies a transaction as a member does that catches up by snapshot.
func (m *member) skip(ops ...tree.Op) {
	shard, err := m.apply(ops...)
	m.must(err)
	m.reset(shard)
}

func (m *member) mount(path string) {
	parent, child := m.Hub.Forest().Locate(path), uint64(len(m.trees)+1)
	created, err := m.trees[parent].Mount(path, child, 0)
	m.must(err)
	m.publish(parent)
	m.trees[child] = znode.New(path, created-1, 0)
	m.reset(child)
}

func put(path, data string) tree.Op { return tree.Put(path, []byte(data)) }

func remove(path string) tree.Op { return tree.DeleteAll(path) }

// poll returns w's next event, if it has one or an error ready.
func poll(w *watch.Watcher) (event watch.Event, ok bool, err error) {
	select {
	case <-w.Ready():
		event, err = w.Next(context.Background())
		return event, err == nil, err
	default:
		return watch.Event{}, false, nil
	}
}

// drain returns the events that w has ready, and the error after them, if any.
func drain(w *watch.Watcher) (events []watch.Event, err error) {
	for {
		event, ok, err := poll(w)
		if !ok {
			return events, err
		}
		events = append(events, event)
	}
}

// describe renders events as "Changed /path=data", and More as a trailing " +".
func describe(events []watch.Event) (lines []string) {
	for _, e := range events {
		line := e.Type.String()
		if e.Type != watch.Synced {
			line += fmt.Sprintf(" %s=%s", e.Node.Path, e.Node.Data)
		}
		if e.More {
			line += " +"
		}
		lines = append(lines, line)
	}
	return lines
}

func expectEvents(t *testing.T, events []watch.Event, want ...string) {
	t.Helper()
	if got := describe(events); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// expect checks that w has exactly these events ready, and no error.
func expect(t *testing.T, w *watch.Watcher, want ...string) {
	t.Helper()
	events, err := drain(w)
	if err != nil {
		t.Error(err)
	}
	expectEvents(t, events, want...)
}
