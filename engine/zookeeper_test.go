package engine_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func TestAnswersAsZooKeeperDid(t *testing.T) {
	t.Parallel()
	files := testkit.Must(filepath.Glob("testdata/zookeeper-traces/*.jsonl"))(t)
	require(t, len(files) > 0, "no traces")
	for _, file := range files {
		for size, members := range map[string]int{"lone": 1, "three": 3} {
			t.Run(size+"/"+filepath.Base(file), func(t *testing.T) {
				t.Parallel()
				newReplay(t, members).run(testkit.Must(os.ReadFile(file))(t))
			})
		}
	}
}

// A step is a line of a trace, or an operation of a multi.
type step struct {
	Op, S, Path, Data, Kind          string
	Ephemeral, Sequential, Unordered bool
	Version                          int64
	ID                               int
	Ops                              []step
	Want                             answer
	Events                           []zkEvent
}

type answer struct {
	Err, Path, Data string   `json:",omitempty"`
	Failed          int      `json:",omitempty"`
	Exists          bool     `json:",omitempty"`
	Stat            *zkStat  `json:",omitempty"`
	Children        []string `json:",omitempty"`
	Results         []answer `json:",omitempty"`
}

type zkStat struct {
	Version, Cversion   int64
	NumChildren         int `json:"num_children"`
	DataLength          int `json:"data_length"`
	Owner               string
	Czxid, Mzxid, Pzxid int
}

type zkEvent struct {
	Watch      int
	Type, Path string
}

var zkErrors = map[string]error{
	"no_node": tree.ErrNoNode, "node_exists": tree.ErrNodeExists, "bad_version": tree.ErrBadVersion,
	"not_empty": tree.ErrNotEmpty, "no_children_for_ephemerals": tree.ErrEphemeralParent, "bad_path": tree.ErrBadPath,
}

type replay struct {
	t        *testing.T
	members  []user
	sessions map[string]*session.Session
	owners   map[tree.SessionID]string
	lines    map[tree.Revision]int // a trace gives revisions as line numbers
	line     int
	watches  map[int]zkWatch
}

type zkWatch struct {
	*watch.Watcher
	kind, path string
}

func newReplay(t *testing.T, members int) *replay {
	r := &replay{
		t: t, sessions: map[string]*session.Session{}, owners: map[tree.SessionID]string{},
		lines: map[tree.Revision]int{}, watches: map[int]zkWatch{},
	}
	for _, eng := range enginetest.NewCluster(t, members).Engines() {
		r.members = append(r.members, use(t, eng))
	}
	for _, name := range []string{"a", "b", "c"} {
		r.openSession(name)
	}
	return r
}

func (r *replay) memberFor(s step) user {
	if s.S == "" {
		return r.members[s.ID%len(r.members)]
	}
	return r.members[int(s.S[0]-'a')%len(r.members)]
}

func (r *replay) openSession(name string) {
	r.sessions[name] = r.memberFor(step{S: name}).session(longTTL)
	r.owners[r.sessions[name].ID()] = name
}

func (r *replay) run(trace []byte) {
	for line := range bytes.Lines(trace) {
		r.line++
		var s step
		testkit.OK(r.t, json.Unmarshal(line, &s))
		u := r.memberFor(s)
		got, err := r.perform(u, s)
		if err != nil {
			got = r.failure(err)
		}
		r.lineOf(u.View().Revision("/"))
		encoded := testkit.Must(json.Marshal(got))(r.t)
		require(r.t, bytes.Equal(encoded, testkit.Must(json.Marshal(s.Want))(r.t)), "line %d: %sgot %s", r.line, line, encoded)

		events := r.events(u)
		for _, list := range [][]zkEvent{events, s.Events} {
			slices.SortStableFunc(list, func(a, b zkEvent) int {
				if s.Unordered {
					return cmp.Or(a.Watch-b.Watch, cmp.Compare(a.Type+a.Path, b.Type+b.Path))
				}
				return a.Watch - b.Watch
			})
		}
		require(r.t, slices.Equal(events, s.Events), "line %d: %sgot events %v", r.line, line, events)
	}
}

func (r *replay) perform(u user, s step) (answer, error) {
	switch s.Op {
	case "create":
		node, err := u.Create(u.ctx, s.Path, []byte(s.Data), r.options(s, s.S)...)
		return answer{Path: node.Path, Stat: r.stat(node)}, err
	case "delete":
		return answer{}, u.Delete(u.ctx, s.Path, s.Version)
	case "set":
		node, err := u.Set(u.ctx, s.Path, []byte(s.Data), s.Version)
		return answer{Stat: r.stat(node)}, err
	case "get":
		node, err := u.Get(u.ctx, s.Path)
		return answer{Data: string(node.Data), Stat: r.stat(node)}, err
	case "exists":
		if exists, err := u.Exists(u.ctx, s.Path); !exists {
			return answer{}, err
		}
		return answer{Exists: true, Stat: r.stat(u.get(s.Path))}, nil
	case "children":
		names, err := u.Children(u.ctx, s.Path)
		if err != nil {
			return answer{}, err
		}
		return answer{Children: names, Stat: r.stat(u.get(s.Path))}, nil
	case "multi":
		return r.multi(u, s)
	case "close":
		defer r.openSession(s.S)
		return answer{}, r.sessions[s.S].Close(u.ctx)
	case "watch":
		return answer{}, r.watch(u, s)
	case "unwatch":
		r.unwatch(s.ID)
		return answer{}, nil
	}
	return answer{}, errors.New("unknown op " + s.Op)
}

func (r *replay) options(s step, owner string) (opts []tree.CreateOption) {
	if s.Ephemeral {
		opts = append(opts, tree.Ephemeral(r.sessions[owner].ID()))
	}
	if s.Sequential {
		opts = append(opts, tree.Sequential())
	}
	return opts
}

func (r *replay) multi(u user, s step) (got answer, err error) {
	var ops []tree.Op
	for _, o := range s.Ops {
		ops = append(ops, map[string]tree.Op{
			"create": tree.Create(o.Path, []byte(o.Data), r.options(o, s.S)...),
			"set":    tree.Set(o.Path, []byte(o.Data), o.Version),
			"delete": tree.Delete(o.Path, o.Version),
			"check":  tree.Check(o.Path, o.Version),
		}[o.Op])
	}
	nodes, err := u.Multi(u.ctx, ops...)
	for i, node := range nodes {
		got.Results = append(got.Results, map[string]answer{"create": {Path: node.Path}, "set": {Stat: r.stat(node)}}[s.Ops[i].Op])
	}
	return got, err
}

func (r *replay) failure(err error) answer {
	if failed, ok := errors.AsType[*tree.OpError](err); ok {
		for name, cause := range zkErrors {
			if errors.Is(err, cause) {
				return answer{Err: name, Failed: failed.Index}
			}
		}
	}
	return answer{Err: err.Error()}
}

// lineOf returns the line on which a revision was first seen.
func (r *replay) lineOf(revision tree.Revision) int {
	r.lines[revision] = cmp.Or(r.lines[revision], r.line)
	return r.lines[revision]
}

func (r *replay) stat(n tree.Node) *zkStat {
	if n.Path == "/" {
		return nil
	}
	owner, known := r.owners[n.Owner]
	require(r.t, known || n.Owner == 0, "line %d: unknown owner of %+v", r.line, n)
	return &zkStat{
		n.Version, n.ChildVersion, n.NumChildren, len(n.Data), owner,
		r.lineOf(n.Created), r.lineOf(n.Modified), r.lineOf(n.ChildrenModified),
	}
}

func (r *replay) watch(u user, s step) error {
	if s.Kind == "data" || s.Kind == "children" {
		if _, err := u.Get(u.ctx, s.Path); err != nil {
			return err
		}
	}
	w, err := u.Watch(u.ctx, s.Path, map[string]watch.Scope{
		"data": watch.Node, "exists": watch.Node, "children": watch.Children, "persistent": watch.Children, "recursive": watch.Subtree,
	}[s.Kind])
	if err == nil {
		r.watches[s.ID] = zkWatch{w, s.Kind, s.Path}
	}
	return err
}

func (r *replay) unwatch(id int) {
	r.watches[id].Close()
	delete(r.watches, id)
}

// events returns what the watches hold. The caller's own member needs no Sync.
func (r *replay) events(caller user) (events []zkEvent) {
	for _, u := range r.members {
		if u.Handle != caller.Handle {
			testkit.OK(r.t, u.Sync(u.ctx))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.watches)) {
		w := r.watches[id]
		for _, event := range queued(r.t, w.Watcher) {
			require(r.t, r.lineOf(event.Revision) == r.line, "line %d: event of another revision: %+v", r.line, event)
			if name, path := w.translate(event); name != "" {
				events = append(events, zkEvent{id, name, path})
				if w.kind != "persistent" && w.kind != "recursive" {
					r.unwatch(id)
					break
				}
			}
		}
	}
	return events
}

// translate returns the event that ZooKeeper sends in place of this one, if any.
func (w zkWatch) translate(event watch.Event) (name, path string) {
	ofChild := event.Node.Path != w.path && w.kind != "recursive"
	switch {
	case event.Type == watch.Changed && (ofChild || w.kind == "children"):
		return "", ""
	case ofChild:
		return "children", w.path
	}
	return map[watch.EventType]string{watch.Created: "created", watch.Changed: "data", watch.Deleted: "deleted"}[event.Type], event.Node.Path
}
