package store

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testkit"
)

// large takes several batches to stage.
var large = state{"a": strings.Repeat("a", stageBatchSize), "b": strings.Repeat("b", stageBatchSize), "c": "c"}

func TestStagedStateComesIntoForceWithItsSnapshot(t *testing.T) {
	r := newRig(t)
	r.append(1, 1, 2, 4)
	testkit.OK(t, r.Shard(1).Stage(8, filling(state{"outdated": "8"})))
	testkit.OK(t, r.Shard(1).Stage(9, filling(large)))
	before := r.Shard(1).Freeze()
	r.install(9)
	r.Shard(1).Save(4, state{"late": "4"}.records)
	checkFrozen(t, before, SeedIndex, state{"seed": "1"})
	for range 2 {
		checkFrozen(t, r.Shard(1).Freeze(), 9, large)
		if records, entries := r.count(stateSpace), r.count(entrySpace); records != len(large) || entries != 0 {
			t.Fatalf("%d records and %d entries are stored", records, entries)
		}
		r.crash()
	}
}

func TestStagedStateThatIsNeverInstalledLeavesNothing(t *testing.T) {
	r := newRig(t)
	check := func() {
		t.Helper()
		checkFrozen(t, r.Shard(1).Freeze(), SeedIndex, state{"seed": "1"})
		if records := r.count(stateSpace); records != 1 {
			t.Fatalf("%d records are stored", records)
		}
	}
	testkit.Is(t, r.Shard(1).Stage(9, func(put func(k, value []byte)) error {
		_ = filling(large)(put)
		return io.ErrUnexpectedEOF
	}), io.ErrUnexpectedEOF)
	check()
	testkit.OK(t, r.Shard(1).Stage(9, filling(large)))
	testkit.OK(t, r.reopen())
	check()
}

func TestSnapshotWithoutItsStateTripsTheFence(t *testing.T) {
	r := newRig(t)
	r.install(9)
	testkit.Is(t, r.fence.Err(), ErrDamaged)
	r.close()
	testkit.OK(t, r.open(false))
	checkFrozen(t, r.Shard(1).Freeze(), SeedIndex, state{"seed": "1"})
}

func TestSavedChangesBecomeDurableWithTheNextSync(t *testing.T) {
	r := newRig(t)
	r.append(1, 1, 2, 3)
	r.Shard(1).Save(3, state{"seed": "", "new": "3"}.records)
	r.append(1, 1, 4, 4)
	r.crash()
	checkFrozen(t, r.Shard(1).Freeze(), 3, state{"new": "3"})
	r.checkCommands(1, "1/4")
}

func TestDroppedShardLeavesNothing(t *testing.T) {
	r := newRig(t)
	r.seed(2)
	r.append(2, 3, 2, 5)
	r.Drop(2)
	r.crash()
	if ids := r.ShardIDs(); !slices.Equal(ids, []uint64{1}) || r.count(entrySpace) != 0 || r.count(stateSpace) != 1 {
		t.Fatalf("shards %v, with %d entries and %d records", ids, r.count(entrySpace), r.count(stateSpace))
	}
}
