// Command etcd is a benchmark member that embeds etcd.
//
// It calls the server in process, through v3client, which spares etcd gRPC and a
// socket. Peers talk in plain text, and nothing is logged below errors. All else
// is etcd's defaults, with fsync on and an election time-out of one second.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/paddock/paddock/bench/internal/load"
)

func main() { load.Main(open, load.Jobs[*system]()) }

type system struct {
	etcd    *embed.Etcd
	client  *clientv3.Client
	watches watchStream
}

func open(setup load.Setup) (*system, error) {
	var peers []string
	for name, addr := range setup.Peers {
		peers = append(peers, name+"=http://"+addr)
	}
	self := []url.URL{{Scheme: "http", Host: setup.Addr}}
	config := embed.NewConfig()
	config.Name, config.Dir, config.LogLevel = setup.Name, setup.Dir, "error"
	config.InitialCluster = strings.Join(peers, ",")
	config.ListenPeerUrls, config.AdvertisePeerUrls = self, self
	config.ListenClientUrls, config.AdvertiseClientUrls = nil, self // no client connects
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	<-etcd.Server.ReadyNotify()
	return &system{etcd: etcd, client: v3client.New(etcd.Server)}, nil
}

func (s *system) Close() error {
	s.etcd.Close()
	return nil
}

func (s *system) Status(context.Context) (load.Status, error) {
	server := s.etcd.Server
	return load.Status{Ready: server.Leader() != 0, Leads: server.Leader() == server.MemberID(), Term: server.Term()}, nil
}

func (*system) Mkdir(context.Context, string) error { return nil }

func (s *system) CreateAll(ctx context.Context, entries []load.Entry) error {
	ops := make([]clientv3.Op, len(entries))
	for i, entry := range entries {
		ops[i] = clientv3.OpPut(entry.Key, string(entry.Value))
	}
	_, err := s.client.Txn(ctx).Then(ops...).Commit()
	return err
}

func (s *system) Set(ctx context.Context, key string, value []byte) error {
	_, err := s.client.Put(ctx, key, string(value))
	return err
}

func (s *system) Get(ctx context.Context, key string) ([]byte, error) { return s.get(ctx, key) }

func (s *system) LocalGet(ctx context.Context, key string) ([]byte, error) {
	return s.get(ctx, key, clientv3.WithSerializable())
}

func (s *system) get(ctx context.Context, key string, opts ...clientv3.OpOption) ([]byte, error) {
	response, err := s.client.Get(ctx, key, opts...)
	if err != nil {
		return nil, err
	}
	if len(response.Kvs) == 0 {
		return nil, fmt.Errorf("%s does not exist", key)
	}
	return response.Kvs[0].Value, nil
}

type watcher struct {
	events clientv3.WatchChan
	stream *watchStream
}

// A watchStream carries all of one run's watchers, and ends with the last that is
// closed. A stream that was kept, and had a thousand watches cancelled one by one,
// now and then hung in the next run.
type watchStream struct {
	mu      sync.Mutex
	current clientv3.Watcher
	open    int
}

func (s *system) Watch(_ context.Context, key string) (load.Watcher, error) {
	stream := &s.watches
	stream.mu.Lock()
	if stream.open++; stream.open == 1 {
		stream.current = v3client.New(s.etcd.Server).Watcher
	}
	current := stream.current
	stream.mu.Unlock()
	w := watcher{current.Watch(context.Background(), key, clientv3.WithCreatedNotify()), stream}
	if response := <-w.events; !response.Created {
		return nil, errors.Join(errors.New("the watch was not created"), response.Err())
	}
	return w, nil
}

func (w watcher) Next(ctx context.Context) ([]byte, error) {
	select {
	case response := <-w.events:
		if len(response.Events) != 1 {
			return nil, errors.Join(fmt.Errorf("%d events for one write", len(response.Events)), response.Err())
		}
		return response.Events[0].Kv.Value, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (w watcher) Close() {
	w.stream.mu.Lock()
	defer w.stream.mu.Unlock()
	if w.stream.open--; w.stream.open == 0 {
		_ = w.stream.current.Close()
	}
}

type mutex struct {
	*concurrency.Mutex
	session *concurrency.Session
}

func (s *system) NewMutex(_ context.Context, path string) (load.Mutex, error) {
	session, err := concurrency.NewSession(s.client)
	if err != nil {
		return nil, err
	}
	return mutex{concurrency.NewMutex(session, path), session}, nil
}

func (m mutex) Close(context.Context) error { return m.session.Close() }
