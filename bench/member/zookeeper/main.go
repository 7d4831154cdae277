// Command zookeeper is the benchmark's client of one ZooKeeper server. Its memory
// is not counted. It uses ZooKeeper at its best:
//
//   - Calls are pipelined over as many connections as the driver, by trying, has
//     found fastest for the job.
//   - A linearizable read is a sync and then a get, on one connection: a get
//     alone is a local read.
//   - Watchers share those connections, so the server sends one event to each.
//     An event has no data, so a watcher then gets the value, and with the same
//     call sets its next watch.
//   - A lost connection is dialled again at once, not after the library's second.
package main

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock/paddock/bench/internal/load"
)

const sessionTimeout = 30 * time.Second

var anyone = zk.WorldACL(zk.PermAll)

func main() {
	jobs := load.Jobs[*system]()
	for name, job := range jobs {
		jobs[name] = func(ctx context.Context, s *system, r load.Request) (load.Result, error) {
			if err := s.resize(max(r.Connections, 1)); err != nil {
				return load.Result{}, err
			}
			return job(ctx, s, r)
		}
	}
	load.Main(func(setup load.Setup) (*system, error) { return &system{addr: setup.Addr}, nil }, jobs)
}

type system struct {
	addr string
	pool []*zk.Conn
}

func (s *system) resize(connections int) error {
	for len(s.pool) < connections {
		conn, err := s.connect()
		if err != nil {
			return err
		}
		s.pool = append(s.pool, conn)
	}
	for _, conn := range s.pool[connections:] {
		conn.Close()
	}
	s.pool = s.pool[:connections]
	return nil
}

func (s *system) connect() (*zk.Conn, error) {
	conn, _, err := zk.Connect([]string{s.addr}, sessionTimeout, zk.WithLogInfo(false), zk.WithHostProvider(&redialler{addr: s.addr}))
	return conn, err
}

// A redialler never tells the library that it has run out of servers, at which
// that would sleep for a second.
type redialler struct {
	addr   string
	failed bool
}

func (*redialler) Init([]string) error { return nil }
func (*redialler) Len() int            { return 1 }
func (r *redialler) Connected()        { r.failed = false }
func (r *redialler) Next() (addr string, ranOut bool) {
	if r.failed {
		time.Sleep(20 * time.Millisecond)
	}
	r.failed = true
	return r.addr, false
}

func (s *system) conn() *zk.Conn { return s.pool[rand.IntN(len(s.pool))] }

func (s *system) Close() error { return s.resize(0) }

var zxidLine = regexp.MustCompile(`Zxid: 0x([0-9a-f]+)`)

func (s *system) Status(context.Context) (load.Status, error) {
	if s.conn().State() != zk.StateHasSession {
		return load.Status{}, nil
	}
	conn, err := net.Dial("tcp", s.addr)
	if err != nil {
		return load.Status{}, err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return load.Status{}, err
	}
	report, err := io.ReadAll(conn)
	match := zxidLine.FindSubmatch(report)
	if match == nil {
		return load.Status{}, err
	}
	zxid, err := strconv.ParseUint(string(match[1]), 16, 64)
	return load.Status{Ready: true, Leads: strings.Contains(string(report), "Mode: leader"), Term: zxid >> 32}, err
}

func (s *system) Mkdir(_ context.Context, dir string) error {
	if _, err := s.conn().Create(dir, nil, 0, anyone); !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	return nil
}

func (s *system) CreateAll(_ context.Context, entries []load.Entry) error {
	ops := make([]any, len(entries))
	for i, entry := range entries {
		ops[i] = &zk.CreateRequest{Path: entry.Key, Data: entry.Value, Acl: anyone}
	}
	_, err := s.conn().Multi(ops...)
	return err
}

func (s *system) Set(_ context.Context, key string, value []byte) error {
	_, err := s.conn().Set(key, value, -1)
	return err
}

func (s *system) Get(_ context.Context, key string) ([]byte, error) {
	conn := s.conn()
	if _, err := conn.Sync(key); err != nil {
		return nil, err
	}
	value, _, err := conn.Get(key)
	return value, err
}

func (s *system) LocalGet(_ context.Context, key string) ([]byte, error) {
	value, _, err := s.conn().Get(key)
	return value, err
}

type watcher struct {
	conn  *zk.Conn
	key   string
	fired <-chan zk.Event
}

func (s *system) Watch(_ context.Context, key string) (load.Watcher, error) {
	w := &watcher{conn: s.conn(), key: key}
	_, err := w.getAndWatch()
	return w, err
}

func (w *watcher) getAndWatch() (value []byte, err error) {
	value, _, w.fired, err = w.conn.GetW(w.key)
	return value, err
}

func (w *watcher) Next(ctx context.Context) ([]byte, error) {
	select {
	case event := <-w.fired:
		if event.Err != nil {
			return nil, event.Err
		}
		return w.getAndWatch()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (*watcher) Close() {}

type mutex struct {
	conn *zk.Conn
	lock *zk.Lock
}

func (s *system) NewMutex(_ context.Context, path string) (load.Mutex, error) {
	conn, err := s.connect()
	if err != nil {
		return nil, err
	}
	_, err = conn.Sync("/") // waits for the session
	return mutex{conn, zk.NewLock(conn, path, anyone)}, err
}

func (m mutex) Lock(context.Context) error   { return m.lock.Lock() }
func (m mutex) Unlock(context.Context) error { return m.lock.Unlock() }
func (m mutex) Close(context.Context) error {
	m.conn.Close()
	return nil
}
