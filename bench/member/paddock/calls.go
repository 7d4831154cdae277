package main

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"

	"github.com/paddock/paddock/bench/internal/load"
	"github.com/paddock/paddock/presence"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

type call struct {
	name string
	op   load.Op
}

// calls times each public call from one caller, in a tree that holds r.Keys. A
// call that leaves something behind is timed with the one that undoes it.
func calls(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	sess, err := s.eng.NewSession(ctx)
	if err != nil {
		return load.Result{}, err
	}
	keeper := presence.NewKeeper(s.eng)
	var sheet sheet
	small := load.Keys{Dirs: []string{"/ten"}, Count: 10, Size: r.Keys.Size}
	sheet.do("fill", func() error { return errOf(load.Fill(ctx, s, load.Request{Keys: small})) })
	sheet.do("put", func() error { return errOf(s.eng.Put(ctx, "/config", []byte("1"))) })
	for _, group := range [][]call{treeCalls(s, r.Keys, sess), watchCalls(s, r.Keys), lockCalls(sess), recipeCalls(sess), presenceCalls(s, keeper), memberCalls(s)} {
		for _, call := range group {
			sheet.repeat(ctx, r, call.name, call.op)
		}
	}
	sheet.do("close", func() error { return errors.Join(keeper.Close(ctx), sess.Close(ctx)) })
	return sheet.result()
}

func treeCalls(s *system, keys load.Keys, sess *session.Session) []call {
	eng, names, value := s.eng, keys.Names(), keys.Value(0)
	key := func() string { return names[rand.IntN(len(names))] }
	createAndDelete := func(opts ...tree.CreateOption) load.Op {
		return func(ctx context.Context) error {
			node, err := eng.Create(ctx, key()+"-new", value, opts...)
			if err != nil {
				return err
			}
			return eng.Delete(ctx, node.Path, node.Version)
		}
	}
	return []call{
		{"Create, Delete", createAndDelete()},
		{"Create ephemeral and sequential, Delete", createAndDelete(tree.Ephemeral(sess.ID()), tree.Sequential())},
		{"Create with 3 parents, DeleteAll", func(ctx context.Context) error {
			return errors.Join(errOf(eng.Create(ctx, "/a/b/c/d", value, tree.Parents())), eng.DeleteAll(ctx, "/a"))
		}},
		{"Set", func(ctx context.Context) error { return s.Set(ctx, key(), value) }},
		{"Put", func(ctx context.Context) error { return errOf(eng.Put(ctx, key(), value)) }},
		{"Update", func(ctx context.Context) error {
			return errOf(eng.Update(ctx, key(), func(data []byte, _ bool) ([]byte, error) { return data, nil }))
		}},
		{"Multi of 10", func(ctx context.Context) error {
			ops := make([]tree.Op, 10)
			for i := range ops {
				ops[i] = tree.Set(key(), value, tree.AnyVersion)
			}
			return errOf(eng.Multi(ctx, ops...))
		}},
		{"Get", func(ctx context.Context) error { return errOf(eng.Get(ctx, key())) }},
		{"Exists", func(ctx context.Context) error { return errOf(eng.Exists(ctx, key())) }},
		{"Children of 10", func(ctx context.Context) error {
			children, err := eng.Children(ctx, "/ten")
			return errors.Join(err, wantCount(len(children), 10))
		}},
		{"Sync", eng.Sync},
		{"View, Get", func(context.Context) error { return errOf(eng.View().Get(key())) }},
		{"View, Walk of 11", func(context.Context) error { return wantCount(countNodes(eng.View(), "/ten"), 11) }},
		{"Namespace", func(ctx context.Context) error { return errOf(eng.Namespace(ctx, "/ten")) }},
	}
}

func watchCalls(s *system, keys load.Keys) []call {
	return []call{
		{"Watch, Close", func(ctx context.Context) error {
			return closed(s.eng.Watch(ctx, keys.Name(rand.IntN(keys.Count)), watch.Node))
		}},
		{"NewCache of 11, Close", func(ctx context.Context) error {
			return closed(watch.NewCache(ctx, s.eng, "/ten", watch.Subtree))
		}},
		{"Follow, Close", func(ctx context.Context) error {
			return closed(watch.Follow[int](ctx, s.eng, "/config", json.Unmarshal))
		}},
	}
}

func closed(opened interface{ Close() }, err error) error {
	if err == nil {
		opened.Close()
	}
	return err
}

func memberCalls(s *system) []call {
	return []call{
		{"NewSession, Close", andThen(func(ctx context.Context) (*session.Session, error) {
			return s.eng.NewSession(ctx)
		}, (*session.Session).Close)},
		{"Status", func(ctx context.Context) error { return errOf(s.Status(ctx)) }},
		{"Mount, Unmount", func(ctx context.Context) error {
			return errors.Join(s.eng.Mount(ctx, "/mount"), s.eng.Unmount(ctx, "/mount"))
		}},
	}
}
