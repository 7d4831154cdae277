package main

import (
	"context"

	"github.com/paddock/paddock/bench/internal/load"
	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

type system struct {
	config engine.Config
	eng    *engine.Engine
}

func open(setup load.Setup) (*system, error) {
	config := engine.Config{Dir: setup.Dir, Name: setup.Name, Peers: setup.Peers}
	if len(setup.Peers) > 0 {
		config.Secret = setup.Secret
		if _, votes := setup.Peers[setup.Name]; !votes {
			config.Addr = setup.Addr
		}
	}
	eng, err := engine.Open(config)
	return &system{config, eng}, err
}

func (s *system) Close() error { return s.eng.Close() }

func (s *system) Status(context.Context) (load.Status, error) {
	status := s.eng.Status()
	if !status.Ready {
		return load.Status{}, s.eng.Err()
	}
	return load.Status{Ready: true, Leads: status.Leader == status.Name, Term: status.Shards[0].Term}, nil
}

func (s *system) Mkdir(ctx context.Context, dir string) error {
	return errOf(s.eng.Put(ctx, dir, nil))
}

func (s *system) CreateAll(ctx context.Context, entries []load.Entry) error {
	ops := make([]tree.Op, len(entries))
	for i, entry := range entries {
		ops[i] = tree.Create(entry.Key, entry.Value)
	}
	return errOf(s.eng.Multi(ctx, ops...))
}

func (s *system) Set(ctx context.Context, key string, value []byte) error {
	return errOf(s.eng.Set(ctx, key, value, tree.AnyVersion))
}

func (s *system) Get(ctx context.Context, key string) ([]byte, error) {
	node, err := s.eng.Get(ctx, key)
	return node.Data, err
}

func (s *system) LocalGet(_ context.Context, key string) ([]byte, error) {
	node, err := s.eng.View().Get(key)
	return node.Data, err
}

type watcher struct{ *watch.Watcher }

func (s *system) Watch(ctx context.Context, key string) (load.Watcher, error) {
	w, err := s.eng.Watch(ctx, key, watch.Node)
	return watcher{w}, err
}

func (w watcher) Next(ctx context.Context) ([]byte, error) {
	event, err := w.Watcher.Next(ctx)
	return event.Node.Data, err
}

type mutex struct {
	*session.Session
	mutex *lock.Mutex
	grant *lock.Grant
}

func (s *system) NewMutex(ctx context.Context, path string) (load.Mutex, error) {
	sess, err := s.eng.NewSession(ctx)
	if err != nil {
		return nil, err
	}
	return &mutex{Session: sess, mutex: lock.NewMutex(sess, path)}, nil
}

func (m *mutex) Lock(ctx context.Context) (err error) {
	m.grant, err = m.mutex.Lock(ctx)
	return err
}

func (m *mutex) Unlock(ctx context.Context) error { return m.grant.Unlock(ctx) }

func errOf[T any](_ T, err error) error { return err }
