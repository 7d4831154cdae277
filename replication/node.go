package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/crew"
	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/replication/internal/store"
)

// A Node is one member of a cluster. It is safe for concurrent use.
type Node struct {
	config Config
	log    *slog.Logger
	run    Run

	ctx     context.Context // ends, with the reason, when the member stops
	stop    context.CancelCauseFunc
	crew    crew.Crew
	stopped chan struct{} // closed once everything is released

	home   *home
	store  *store.Store
	host   host
	mesh   *mesh
	rivals rivals

	id       atomic.Pointer[identity]
	amending sync.Mutex
	dir      atomic.Pointer[directory]
	replicas atomic.Pointer[map[ShardID]*replica] // copied on change
	changed  notify.Broadcast                     // any of the three above, a leader, or a link

	settled atomic.Bool            // it has its place in a cluster
	leaving atomic.Bool            // it is about to close
	deal    atomic.Uint64          // a digest of who it thinks should lead each shard
	waiting atomic.Pointer[string] // what keeps it from settling
}

// Open loads a member's state and starts it. It does not wait for peers.
func Open(config Config) (*Node, error) {
	n := &Node{config: config.withDefaults(), stopped: make(chan struct{})}
	n.log = config.Logger.With("member", n.Name())
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.dir.Store(&directory{})
	n.replicas.Store(&map[ShardID]*replica{})
	n.mesh = newMesh(n)
	if err := n.load(); err != nil {
		n.stop(err)
		n.release()
		return nil, err
	}
	go n.outlive()
	n.crew.Go(n.mesh.serve)
	n.crew.Go(func() { n.stop(n.takePart()) })
	return n, nil
}

// load changes nothing in a directory that it refuses.
func (n *Node) load() (err error) {
	inDir := func(err error) error { return fmt.Errorf("%w (in %s)", err, n.config.Dir) }
	if n.home, err = openHome(n.config.Sandbox.FS, n.config.Dir, n.stop); err != nil {
		return inDir(err)
	}
	id, err := n.home.readIdentity()
	if err == nil && id != nil {
		err = id.check(n.config)
	}
	if err != nil {
		return inDir(err)
	}
	if err := n.mesh.listen(); err != nil {
		return err
	}
	if err := n.boot(id); err != nil {
		return inDir(err)
	}
	return nil
}

func (n *Node) boot(id *identity) (err error) {
	if id == nil {
		// First, or a crash would leave a database that nobody owns.
		id = newIdentity(n.config.Name)
		if err := n.home.writeIdentity(id); err != nil {
			return err
		}
	}
	n.id.Store(id)
	if n.store, err = n.home.openStore(id); err != nil {
		return err
	}
	if id.Cluster == 0 && n.store.Shard(uint64(Root)).Progress().Last > store.SeedIndex {
		return fmt.Errorf("%w: its %s file is older than its database", ErrDamaged, identityFile)
	}
	n.run = Run{Boot: id.Boot + 1, Nonce: randomID()}
	if err := n.amend(func(id *identity) { id.Name, id.Boot = n.config.Name, n.run.Boot }); err != nil {
		return err
	}
	n.home.sweep(id) // only now is it sure that no other identity can come back
	n.openReplica(Shard{ID: Root})
	for _, shard := range n.directory().Shards {
		if shard.Started() && shard.ID != Root {
			n.openReplica(shard)
		}
	}
	return n.Err()
}

// takePart finds the member its place, and then does its share of the work
// until there is a reason to stop.
func (n *Node) takePart() error {
	if err := n.settle(); err != nil {
		return err
	}
	n.meetOutsiders()
	if err := cmp.Or(n.Err(), n.host.start(n)); err != nil {
		return err
	}
	n.settled.Store(true)
	n.crew.Go(n.mesh.maintain)
	n.crew.Go(n.announce)
	if len(n.config.Peers) > 1 {
		n.crew.Go(n.watchOutsiders)
	}
	n.crew.Go(newSteward(n).run)
	return n.followDirectory()
}

// announce puts this run's address in the directory.
func (n *Node) announce() {
	self := Member{ID: n.ID(), Name: n.Name(), Addr: n.config.Addr, Run: n.run}
	_ = n.change(n.ctx, change{Op: opAnnounce, Member: self})
}

// outlive releases everything once the member stops, for whatever reason.
func (n *Node) outlive() {
	power := cmp.Or(n.config.Sandbox.Power, context.Background())
	select {
	case <-power.Done():
		n.home.fence.Trip(context.Cause(power))
	case <-n.ctx.Done():
	}
	if err := n.Err(); !errors.Is(err, ErrClosed) {
		n.log.Error("paddock: this member has stopped", "error", err)
	}
	n.release()
}

func (n *Node) release() {
	defer close(n.stopped)
	n.mesh.close()
	n.crew.Disband()
	n.host.close()
	for _, r := range *n.replicas.Load() {
		r.retire()
		r.machine.save() // so that the next Open has nothing to replay
	}
	if n.store != nil {
		n.store.Close()
	}
	if n.home != nil {
		n.home.close()
	}
}

// closeTimeout keeps a disk that never answers from hanging the host.
const closeTimeout = 20 * time.Second

// Close hands over the shards that the member leads, and stops it. Calls in
// progress return. It may be called more than once.
func (n *Node) Close() error {
	n.resign()
	n.stop(ErrClosed)
	select {
	case <-n.stopped:
		return nil
	case <-time.After(closeTimeout):
		return fmt.Errorf("%w: no answer in %v; the directory stays locked until there is one", ErrDiskFailed, closeTimeout)
	}
}

// Context ends when the member stops. Its cause is ErrClosed or the failure.
func (n *Node) Context() context.Context { return n.ctx }

// Err returns why the member has stopped, or nil.
func (n *Node) Err() error {
	if n.ctx.Err() == nil {
		return nil
	}
	return context.Cause(n.ctx)
}

// ID returns the member's id, which is final once a call of its has succeeded.
func (n *Node) ID() MemberID { return n.identity().ID }

// Cluster returns the id of the member's cluster; 0 until it has one.
func (n *Node) Cluster() uint64 { return n.identity().Cluster }

// Name returns the member's name.
func (n *Node) Name() string { return cmp.Or(n.config.Name, unnamed) }

// unnamed is what a lone member is called until it is given a name.
const unnamed = "local"

// Changed returns a channel that closes when shards, members or leaders change.
func (n *Node) Changed() <-chan struct{} { return n.changed.Next() }

// await waits until ready, which is asked again on every change, reports true.
func (n *Node) await(ctx context.Context, ready func() bool) error {
	for {
		changed := n.changed.Next()
		if ready() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-n.ctx.Done():
			return n.Err()
		}
	}
}
