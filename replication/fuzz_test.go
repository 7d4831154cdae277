package replication

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/internal/testkit"
)

var sampleFounders = []Member{{ID: 1, Name: "a", Role: Voter, Disk: 5}, {ID: 2, Name: "b", Addr: "b:1", Role: Voter, Disk: 7}}

// fuzzCodec wants each sample to come back as it was, and whatever decodes to
// encode to something that decodes to the same.
func fuzzCodec[T any](f *testing.F, encode func(T) []byte, decode func([]byte) (T, error), samples ...T) {
	for _, sample := range samples {
		encoded := encode(sample)
		if got := testkit.Must(decode(encoded))(f); !reflect.DeepEqual(got, sample) {
			f.Fatalf("%+v came back as %+v", sample, got)
		}
		f.Add(encoded)
		f.Add(encoded[:len(encoded)/2])
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if value, err := decode(input); err == nil {
			once := encode(value)
			if twice := encode(testkit.Must(decode(once))(t)); !bytes.Equal(once, twice) {
				t.Fatalf("%q became %q", once, twice)
			}
		}
	})
}

func FuzzEntry(f *testing.F) {
	fuzzCodec(f, entry.encode, decodeEntry, entry{member: 1, run: Run{2, 3}, counter: 5, received: 4, time: -6, commands: []byte("rest")})
}

func FuzzLedger(f *testing.F) {
	fuzzCodec(f, (*ledger).encode, func(encoded []byte) (*ledger, error) {
		l := &ledger{accounts: map[MemberID]account{}}
		return l, l.decode(encoded)
	}, &ledger{closedThrough: 4, accounts: map[MemberID]account{1: {}, 9: {Run{2, 3}, 5, [][]byte{[]byte("x"), []byte("yz")}}}})
}

func FuzzMessages(f *testing.F) {
	fuzzCodec(f, func(messages []pb.Message) []byte { return appendMessages(nil, messages) },
		func(frame []byte) ([]pb.Message, error) { return decodeMessages(nil, frame) },
		[]pb.Message{{Type: pb.Heartbeat}, {
			Type: pb.Replicate, ShardID: 1, From: 2, To: 3, Term: 4, LogTerm: 5, LogIndex: 6, Commit: 7, Hint: 8, HintHigh: 9, Reject: true,
			Entries: []pb.Entry{{Type: pb.EncodedEntry, Term: 1, Index: 2, Key: 3, ClientID: 4, SeriesID: 5, RespondedTo: 6, Cmd: []byte("c")}},
		}})
}

func TestMessagesThatOnlyRaftItselfMaySendAreRefused(t *testing.T) {
	for _, kind := range []pb.MessageType{pb.LocalTick, pb.Election, pb.InstallSnapshot, pb.Unreachable, pb.SnapshotStatus, 99} {
		if _, err := decodeMessages(nil, appendMessages(nil, []pb.Message{{Type: kind}})); err == nil {
			t.Errorf("a message of type %d got through", kind)
		}
	}
}

func FuzzReport(f *testing.F) {
	fuzzCodec(f, func(r report) []byte { return r.append(nil) }, func(payload []byte) (r report, err error) {
		err = r.decode(payload)
		return r, err
	}, report{commit: 300, applied: 200, leaving: true})
}

func FuzzGreeting(f *testing.F) {
	fuzzCodec(f, mustJSON[greeting], decodeGreeting, greeting{
		Format: formatVersion, Purpose: toLink, To: "b", From: sampleFounders[0], Cluster: 1<<63 + 1, Founders: sampleFounders,
		Peers: []string{"a", "b"}, Roster: foundingDirectory(sampleFounders).Roster, Refusal: refusedForNow, Reason: "why",
	})
}

func FuzzIdentity(f *testing.F) {
	fuzzCodec(f, (*identity).encode, decodeIdentity, &identity{Format: formatVersion, Name: "a", Disk: 5, Boot: 2, Cluster: 3, ID: 1, Founders: sampleFounders, Damage: "two\nlines"})
}

// FuzzApply wants any entry to be applied at most once, into a state that loads.
func FuzzApply(f *testing.F) {
	first := entry{member: 1, run: Run{1, 1}, counter: 1}
	f.Add(first.carrying(machineCommand, []byte("command")))
	f.Add(first.carrying(withdrawnCommand, []byte("command")))
	f.Add(first.carrying(rollCommand, encodeRoll(foundingDirectory(sampleFounders[1:]).Roster)))
	f.Add(first.carrying(directoryCommand, mustJSON(change{Op: opReserve, Shard: Shard{Label: "/a"}})))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		machine := new(echo)
		s := newState(machine)
		if s.directory = foundingDirectory(sampleFounders); s.apply(encoded) != nil {
			return
		}
		testkit.OK(t, s.load(s.unsaved()))
		machine.applied = nil
		if testkit.OK(t, s.apply(encoded)); len(machine.applied) > 0 {
			t.Fatalf("%q were applied again", machine.applied)
		}
	})
}

// FuzzDirectoryChanges takes a change from each line.
func FuzzDirectoryChanges(f *testing.F) {
	var script []byte
	for _, c := range []change{
		{Op: opAdmit, Member: Member{Name: "o", Role: Observer}, Version: 1},
		{Op: opAdmit, Member: Member{Name: "a", Role: Observer}},
		{Op: opAnnounce, Member: Member{ID: 2, Name: "b", Run: Run{1, 1}}},
		{Op: opSetRole, Member: Member{ID: 3, Role: Voter}},
		{Op: opSetRole, Member: Member{ID: 3, Role: Observer}},
		{Op: opForget, Member: Member{ID: 1}},
		{Op: opForget, Member: Member{ID: 2}},
		{Op: opReserve, Shard: Shard{Label: "/a"}},
		{Op: opStart, Shard: Shard{ID: 2, Seed: []byte("seed")}},
		{Op: opCancel, Shard: Shard{ID: 2}},
		{Op: opDrop, Shard: Shard{ID: 2}},
		{Op: opDrop, Shard: Shard{ID: Root}},
		{Op: opReserve, Shard: Shard{Label: "/a"}},
	} {
		script = append(append(script, mustJSON(c)...), '\n')
	}
	f.Add(script)
	f.Fuzz(func(t *testing.T, script []byte) {
		d := foundingDirectory(slices.Clone(sampleFounders))
		for command := range bytes.Lines(script) {
			before := mustJSON(d)
			next, err := d.with(command)
			if !bytes.Equal(before, mustJSON(d)) {
				t.Fatalf("%s changed a directory that readers share", command)
			} else if err == nil {
				checkSuccession(t, d, next)
				d = next
			}
		}
	})
}

func checkSuccession(t *testing.T, old, next *directory) {
	t.Helper()
	for _, was := range old.Roster.Members {
		is, stays := next.Roster.member(was.ID)
		if !stays && was.Role != Leaving || stays && slices.Index(roleOrder, is.Role) < slices.Index(roleOrder, was.Role) {
			t.Fatalf("%+v became %+v", was, is)
		}
	}
	reused := slices.ContainsFunc(next.Roster.Members, func(m Member) bool { return old.Roster.forgot(m.ID) }) ||
		slices.ContainsFunc(next.Shards, func(s Shard) bool { return old.dropped(s.ID) })
	if reused || next.dropped(Root) {
		t.Fatalf("%s became %s", mustJSON(old), mustJSON(next))
	}
}
