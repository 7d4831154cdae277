package store

import (
	"context"
	"math"
	"strings"
	"testing"

	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/replication/internal/disk"
)

func (r *rig) checkCommands(shard uint64, want string) {
	r.t.Helper()
	var got []string
	testkit.OK(r.t, r.Shard(shard).Commands(func(command []byte) error { got = append(got, string(command)); return nil }))
	if strings.Join(got, " ") != want {
		r.t.Fatalf("the log has %q; want %q", got, want)
	}
}

func TestConflictingEntryTruncatesOnlyItsOwnLog(t *testing.T) {
	r := newRig(t)
	r.seed(2)
	r.append(2, 1, 2, 3)
	r.append(1, 1, 2, 6)
	r.append(1, 2, 4, 4)
	for range 2 {
		r.checkCommands(1, "1/2 1/3 2/4")
		r.checkCommands(2, "1/2 1/3")
		if last := r.Shard(1).Progress().Last; last != 4 {
			t.Fatalf("the log ends at %d", last)
		}
		r.crash()
	}
}

func TestTrimmedLogReopensFromItsSnapshot(t *testing.T) {
	r := newRig(t)
	r.append(1, 1, 2, 9)
	shard := r.Shard(1)
	const entrySize = entryOverhead + uint64(len(" 1/2"))
	if index := shard.IndexBeforeTail(3 * entrySize); index != 6 {
		t.Fatalf("the last three entries follow entry %d", index)
	}
	shard.Save(7, state{"seed": "7"}.records)
	shard.saveOwnSnapshot(pb.Snapshot{Index: 7, OnDiskIndex: 7, Term: 1})
	shard.dropEntriesThrough(6)
	if p := shard.Progress(); p.LogBytes != 3*entrySize || p.NewBytes != 2*entrySize || r.count(entrySpace) != 3 {
		t.Fatalf("%+v, with %d entries stored", p, r.count(entrySpace))
	}
	r.crash()
	r.checkCommands(1, "1/8 1/9")
	if got := testkit.Must(logDB{r.Store}.ReadRaftState(1, 1, 7))(t); got.State.Commit != 7 || got.FirstIndex != 8 || got.EntryCount != 2 {
		t.Fatalf("Raft is told %+v", got)
	}
}

func TestVoteIsSyncedAndACommitIndexIsNot(t *testing.T) {
	r := newRig(t)
	r.append(1, 1, 2, 5)
	voted := pb.State{Term: 3, Vote: 2, Commit: 2}
	r.saveUpdates([]pb.Update{{ShardID: 1, State: voted}})
	r.saveUpdates([]pb.Update{{ShardID: 1, State: pb.State{Term: 3, Vote: 2, Commit: 5}}})
	r.crash()
	if got := r.Shard(1).hard; got != voted {
		t.Fatalf("got %+v; want %+v", got, voted)
	}
}

func TestShardsShareOneSync(t *testing.T) {
	r := newRig(t)
	r.seed(2)
	syncs := 0
	r.disk.SetFault(func(op, _ string) error {
		if op == "sync" {
			syncs++
		}
		return nil
	})
	r.saveUpdates([]pb.Update{{ShardID: 1, State: pb.State{Term: 5}}, {ShardID: 2, State: pb.State{Term: 5}}})
	if r.disk.SetFault(nil); syncs != 1 {
		t.Fatalf("%d syncs", syncs)
	}
}

func TestFencedLogStillGivesRaftItsTerms(t *testing.T) {
	r := newRig(t)
	r.append(1, 1, 2, 2)
	r.fence.Trip(disk.ErrFailed)
	r.append(1, 2, 3, 3)
	entries, _, err := logDB{r.Store}.IterateEntries(nil, 0, 1, 1, 2, 4, math.MaxUint64)
	if testkit.OK(t, err); len(entries) != 2 || entries[0].Term != 1 || entries[1].Term != 2 {
		t.Fatalf("got %+v", entries)
	}
}

func TestCommitIsAnnounceableOnlyOnceItIsDurable(t *testing.T) {
	r := newRig(t)
	shard := r.Shard(1)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, step := range []struct {
		commit uint64
		update pb.Update
	}{
		{2, pb.Update{ShardID: 1, EntriesToSave: []pb.Entry{{Term: 1, Index: 2}, {Term: 1, Index: 3, Type: pb.ConfigChangeEntry}}}},
		// A change of membership waits for its commit to be durable, too.
		{3, pb.Update{ShardID: 1, State: pb.State{Term: 1, Commit: 3}}},
	} {
		testkit.Is(t, shard.AwaitAnnounceable(ended, step.commit), context.Canceled)
		announced := make(chan error)
		go func() { announced <- shard.AwaitAnnounceable(t.Context(), step.commit) }()
		r.saveUpdates([]pb.Update{step.update})
		testkit.OK(t, testkit.Receive(t, "the commit to be announceable", announced))
	}
	r.crash()
	if commit := r.Shard(1).Progress().Commit; commit != 3 {
		t.Fatalf("the commit index is %d", commit)
	}
}
