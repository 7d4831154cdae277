package replication

import (
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/internal/wire"
)

// An echo is a machine that notes its commands, and answers each with itself.
type echo struct {
	Machine
	applied []string
}

func (e *echo) Apply(_ Origin, command, result []byte) ([]byte, error) {
	e.applied = append(e.applied, string(command))
	return append(result, command...), nil
}

func (*echo) Publish() {}

func (*echo) Unsaved() iter.Seq2[[]byte, []byte] { return func(func(_, _ []byte) bool) {} }

func (*echo) Load(records iter.Seq2[[]byte, []byte]) error {
	records(func(_, _ []byte) bool { return true })
	return nil
}

func (e entry) carrying(kind commandKind, command []byte) []byte {
	e.commands = appendCommand(e.commands, kind, command)
	return e.encode()
}

func TestLedgerAppliesOnlyTheNextEntryOfTheNewestRun(t *testing.T) {
	machine := new(echo)
	s := newState(machine)
	first, second, clone := Run{1, 7}, Run{2, 7}, Run{2, 8}
	roll := encodeRoll(roster{LastID: 3, Members: []Member{{ID: 2}, {ID: 3}}})
	for _, step := range []struct {
		what    string
		entry   entry
		applies bool
	}{
		{"ahead of the first", entry{member: 1, run: first, counter: 2}, false},
		{"first", entry{member: 1, run: first, counter: 1}, true},
		{"repeat", entry{member: 1, run: first, counter: 1}, false},
		{"past a gap", entry{member: 1, run: first, counter: 3}, false},
		{"next", entry{member: 1, run: first, counter: 2}, true},
		{"another member's", entry{member: 2, run: first, counter: 1}, true},
		{"a new run's, ahead of its first", entry{member: 1, run: second, counter: 3}, false},
		{"a new run's first", entry{member: 1, run: second, counter: 1}, true},
		{"the old run's", entry{member: 1, run: first, counter: 2}, false},
		{"a clone's", entry{member: 1, run: clone, counter: 2}, false},
		{"the roll", entry{member: 2, run: first, counter: 2, commands: appendCommand(nil, rollCommand, roll)}, true},
		{"a removed member's next", entry{member: 1, run: second, counter: 2}, false},
		{"a removed member's first, again", entry{member: 1, run: first, counter: 1}, false},
		{"of a member that had been silent", entry{member: 3, run: first, counter: 1}, true},
		{"of a member newer than the roll", entry{member: 4, run: first, counter: 1}, true},
	} {
		testkit.OK(t, s.apply(step.entry.carrying(machineCommand, []byte(step.what))))
		if applied := slices.Contains(machine.applied, step.what); applied != step.applies {
			t.Errorf("%s: applied is %v", step.what, applied)
		}
		testkit.OK(t, s.load(s.unsaved())) // as a snapshot or a restart would
	}
}

// A member proposes as proposer does, over a network that loses, repeats and
// reorders, and looks for its results only now and then.
func TestLedgerAppliesEachEntryOnceAndKeepsUnreceivedResults(t *testing.T) {
	chance, machine := rand.New(rand.NewPCG(1, 2)), new(echo)
	s := newState(machine)
	var sent [][]byte
	for received := uint64(0); received < 200; {
		if counter := uint64(len(sent)) + 1; counter-received <= maxFlying {
			sent = append(sent, entry{member: 1, run: Run{1, 1}, counter: counter, received: received}.carrying(machineCommand, []byte{byte(counter)}))
		}
		testkit.OK(t, s.apply(sent[max(0, len(sent)-1-chance.IntN(5))]))
		own := s.ledger.accounts[1]
		if len(own.results) > maxFlying {
			t.Fatalf("%d results are kept", len(own.results))
		}
		if chance.IntN(3) == 0 && own.counter > received {
			received++
			if got, _ := own.resultsOf(received); !slices.Equal(got, wire.AppendBytes(nil, []byte{byte(received)})) {
				t.Fatalf("entry %d has results %v", received, got)
			}
		}
	}
	for i, command := range machine.applied {
		if command[0] != byte(i+1) {
			t.Fatalf("entry %d was applied in place %d", command[0], i+1)
		}
	}
}

func TestWhatANewerVersionWroteIsNotSkipped(t *testing.T) {
	s := newState(new(echo))
	s.directory = foundingDirectory([]Member{{ID: 1, Role: Voter}})
	first := entry{member: 1, run: Run{1, 1}, counter: 1}
	testkit.Is(t, s.apply([]byte{formatVersion + 1}), errNewerFormat)
	testkit.Is(t, s.apply(first.carrying(rollCommand+1, nil)), errNewerFormat)
	testkit.Is(t, s.apply(first.carrying(directoryCommand, mustJSON(change{Op: "unheard of"}))), errNewerFormat)
	_, err := decodeIdentity((&identity{Format: formatVersion + 1}).encode())
	testkit.Is(t, err, ErrWrongDirectory, errNewerFormat)
}
