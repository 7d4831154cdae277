package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/replication"
	"github.com/paddock/paddock/tree"
)

// A call picks its shard by the mounts in the local view, which may be out of
// date. The shard itself knows better, and then the call goes round again.

func (m *member) forest() *znode.Forest { return m.state.Hub.Forest() }

// moved reports whether a call went to the wrong shard, and did nothing there.
func moved(err error) bool {
	return err != nil && (errors.Is(err, op.ErrMoved) ||
		errors.Is(err, replication.ErrNoShard) && !errors.Is(err, ErrUnknownOutcome))
}

// routed repeats try for as long as it goes to the wrong shard.
func (m *member) routed(ctx context.Context, try func() error) error {
	pause := backoff.Backoff{First: 100 * time.Microsecond, Limit: 100 * time.Millisecond}
	for {
		if err := try(); !moved(err) {
			return m.explain(ctx, err)
		}
		if !pause.Wait(ctx, nil) {
			return m.explain(ctx, ctx.Err())
		}
	}
}

// commandBuffers hold a command only until it has been copied into a batch.
var commandBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Transactions with more than bulkySize of data share bulkyRoom, which they wait
// for before they are encoded: a waiting caller should not hold a copy.
const (
	bulkySize = 16 << 10
	bulkyRoom = 4 * tree.MaxTxnSize
)

func dataSize(ops []tree.Op) (size int64) {
	for i := range ops {
		size += int64(len(op.Op(ops[i]).Data))
	}
	return size
}

// An encoder appends the command for a transaction.
type encoder func(dst []byte, ops []tree.Op) ([]byte, error)

func (m *member) write(ctx context.Context, encode encoder, ops []tree.Op) (nodes []tree.Node, err error) {
	if size := dataSize(ops); size > bulkySize && size <= tree.MaxTxnSize {
		if err := m.bulky.Acquire(ctx, size); err != nil {
			return nil, m.explain(ctx, err)
		}
		defer m.bulky.Release(size)
	}
	buffer := commandBuffers.Get().(*[]byte)
	defer commandBuffers.Put(buffer)
	if *buffer, err = encode((*buffer)[:0], ops); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, m.explain(ctx, cmp.Or(m.node.Err(), ctx.Err()))
	}
	start := time.Now()
	err = m.routed(ctx, func() error {
		id, err := m.route(ctx, ops)
		if err != nil {
			return err
		}
		result, err := m.node.Propose(ctx, id, *buffer)
		if err == nil {
			nodes, err = znode.DecodeResult(result, ops)
		}
		return err
	})
	m.counters.countWrite(time.Since(start), err)
	return nodes, err
}

// route returns the shard for a transaction. It refuses one only by a view that
// is up to date.
func (m *member) route(ctx context.Context, ops []tree.Op) (replication.ShardID, error) {
	id, err := m.routeByView(ops)
	if err != nil {
		if err := m.syncBelow(ctx, "/", true); err != nil {
			return 0, err
		}
		return m.routeByView(ops)
	}
	return id, nil
}

func (m *member) routeByView(ops []tree.Op) (replication.ShardID, error) {
	id, err := m.forest().Route(ops)
	if err != nil || id == znode.RootShard {
		return replication.ShardID(id), err
	}
	// Only the root shard can check an owner for itself.
	for i := range ops {
		if o := op.Op(ops[i]); o.Owner != 0 && !m.state.Sessions.Alive(tree.SessionID(o.Owner)) {
			return 0, &tree.OpError{Index: i, Path: o.Path, Err: op.ErrExpired}
		}
	}
	return replication.ShardID(id), nil
}

// read returns a forest that is up to date in the shard that holds path.
func (m *member) read(ctx context.Context, path string) (forest *znode.Forest, err error) {
	m.counters.reads.Add(1)
	err = m.routed(ctx, func() error {
		id := m.forest().Locate(path)
		if err := m.node.Sync(ctx, replication.ShardID(id)); err != nil {
			return err
		}
		// A sealed shard may already have handed its path back to its parent.
		forest = m.forest()
		if snapshot := forest.Shard(id); forest.Locate(path) != id || snapshot == nil || snapshot.Sealed() {
			return op.ErrMoved
		}
		return nil
	})
	return forest, err
}

// syncBelow brings the view up to date at path and, if subtree is set, below it.
func (m *member) syncBelow(ctx context.Context, path string, subtree bool) error {
	forest, err := m.read(ctx, path)
	if err != nil || !subtree {
		return err
	}
	if forest.Locate(path) != znode.RootShard {
		err = m.node.Sync(ctx, replication.Root) // for the list of mounts
	}
	if err == nil {
		err = m.eachMount(func(mount replication.Shard) error {
			if path == "/" || strings.HasPrefix(mount.Label, path+"/") {
				return m.node.Sync(ctx, mount.ID)
			}
			return nil
		})
	}
	return m.explain(ctx, err)
}

// eachMount visits the mounted shards all at once. One may vanish meanwhile.
func (m *member) eachMount(visit func(replication.Shard) error) error {
	var visits errgroup.Group
	for _, mount := range m.node.Shards() {
		if mount.ID != replication.Root && mount.Started() {
			visits.Go(func() error {
				if err := visit(mount); !errors.Is(err, replication.ErrNoShard) {
					return err
				}
				return nil
			})
		}
	}
	return visits.Wait()
}
