package store

import (
	"fmt"
	"maps"
	"testing"

	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/internal/memdisk"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/replication/internal/disk"
)

// A rig is a store on a disk in memory, whose shard 1 has been seeded.
type rig struct {
	*Store
	t    *testing.T
	disk *memdisk.Disk
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, disk: memdisk.New()}
	testkit.OK(t, r.open(true))
	r.fence.Anchor("/db")
	t.Cleanup(r.close)
	r.seed(1)
	return r
}

func (r *rig) open(fresh bool) (err error) {
	r.Store, err = Open(disk.NewFence(r.disk, func(error) {}), "/db", fresh)
	return err
}

func (r *rig) close() {
	if r.Store != nil {
		r.Close()
		r.Store = nil
	}
}

func (r *rig) reopen() error {
	testkit.OK(r.t, r.fence.Err())
	r.close()
	return r.open(false)
}

// crash reopens the store with only what it had synced.
func (r *rig) crash() {
	r.t.Helper()
	testkit.OK(r.t, r.fence.Err())
	r.fence.Trip(disk.ErrFailed)
	r.close()
	r.disk.LosePower(nil)
	testkit.OK(r.t, r.open(false))
}

func (r *rig) seed(shard uint64) {
	testkit.OK(r.t, r.Shard(shard).Stage(SeedIndex, filling(state{"seed": "1"})))
	r.Shard(shard).Seed(map[uint64]string{1: "self"})
}

// append saves entries of one term to a shard, each naming its term and index.
func (r *rig) append(shard, term, first, last uint64) {
	update := pb.Update{ShardID: shard, State: pb.State{Term: term, Commit: r.Shard(shard).Progress().Commit}}
	for index := first; index <= last; index++ {
		update.EntriesToSave = append(update.EntriesToSave,
			pb.Entry{Type: pb.EncodedEntry, Term: term, Index: index, Cmd: fmt.Appendf([]byte{0}, "%d/%d", term, index)})
	}
	r.saveUpdates([]pb.Update{update})
}

func (r *rig) install(index uint64) {
	r.saveUpdates([]pb.Update{{
		ShardID: 1, State: pb.State{Term: 2, Commit: index}, Snapshot: pb.Snapshot{Index: index, OnDiskIndex: index, Term: 2},
	}})
}

type state map[string]string

// records has a deletion for each empty value.
func (s state) records(yield func(k, value []byte) bool) {
	for k, value := range s {
		if !yield([]byte(k), append([]byte(nil), value...)) {
			return
		}
	}
}

func filling(s state) func(put func(k, value []byte)) error {
	return func(put func(k, value []byte)) error {
		for k, value := range s.records {
			put(k, value)
		}
		return nil
	}
}

func checkFrozen(t *testing.T, frozen *Frozen, index uint64, want state) {
	t.Helper()
	defer frozen.Close()
	got := state{}
	for k, value := range frozen.Records() {
		got[string(k)] = string(value)
	}
	if testkit.OK(t, frozen.Err()); frozen.Index != index || !maps.Equal(got, want) {
		t.Fatalf("the state is %.20v at %d; want %.20v at %d", got, frozen.Index, want, index)
	}
}

// count returns how many keys a space has, in force or not.
func (r *rig) count(space byte) (keys int) {
	testkit.OK(r.t, scan(r.db, key(space), key(space+1), func(_, _ []byte) error { keys++; return nil }))
	return keys
}
