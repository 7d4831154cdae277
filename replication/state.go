package replication

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/replication/internal/store"
)

// A state is all that a shard replicates: the application's machine, the ledger
// and, in the root shard, the directory. It is deterministic.
type state struct {
	machine   Machine
	ledger    ledger
	directory *directory // nil outside the root shard

	result       []byte // scratch
	resultsGuess int
}

// The first byte of each record's key.
const (
	directoryRecord = 'd'
	ledgerRecord    = 'l'
	machineRecord   = 'm'
)

func newState(machine Machine) *state {
	return &state{machine: machine, ledger: ledger{accounts: map[MemberID]account{}}}
}

func (s *state) load(records store.Records) error {
	*s = *newState(s.machine)
	var ownErr error
	machineErr := s.machine.Load(func(yield func(k, value []byte) bool) {
		for k, value := range records {
			if len(k) > 0 && k[0] == machineRecord {
				if !yield(k[1:], value) {
					return
				}
			} else if ownErr = s.loadOwn(k, value); ownErr != nil {
				return
			}
		}
	})
	return errors.Join(ownErr, machineErr)
}

func (s *state) loadOwn(k, value []byte) error {
	switch string(k) {
	case string(directoryRecord):
		return json.Unmarshal(value, &s.directory)
	case string(ledgerRecord):
		return s.ledger.decode(value)
	}
	return fmt.Errorf("unknown record %q", k)
}

// unsaved freezes the changes since the last call.
func (s *state) unsaved() store.Records {
	directory, ledger, changes := s.directory, s.ledger.encode(), s.machine.Unsaved()
	return func(yield func(k, value []byte) bool) {
		if directory != nil && !yield([]byte{directoryRecord}, mustJSON(directory)) {
			return
		}
		if !yield([]byte{ledgerRecord}, ledger) {
			return
		}
		full := []byte{machineRecord}
		for k, value := range changes {
			if full = append(full[:1], k...); !yield(full, value) {
				return
			}
		}
	}
}

// apply runs an entry's commands, unless it is a repeat or came too early.
func (s *state) apply(encoded []byte) error {
	e, err := decodeEntry(encoded)
	if err != nil || !s.ledger.due(e) {
		return err
	}
	origin := Origin{Member: e.member, Boot: e.run.Boot, Time: e.time}
	results := make([]byte, 0, min(s.resultsGuess, 4*len(e.commands)))
	for commands := wire.NewReader(e.commands); commands.More(); {
		kind, command := commandKind(commands.Byte()), commands.Bytes()
		if err := commands.Err(); err != nil {
			return err
		}
		if err := s.run(origin, kind, command); err != nil {
			return err
		}
		results = wire.AppendBytes(results, s.result)
	}
	s.resultsGuess = max(s.resultsGuess/2, len(results)+len(results)/8)
	s.ledger.record(e, results)
	return nil
}

func (s *state) run(origin Origin, kind commandKind, command []byte) (err error) {
	s.result = s.result[:0]
	switch {
	case kind == withdrawnCommand:
	case kind == machineCommand:
		s.result, err = s.machine.Apply(origin, command, s.result)
	case kind == rollCommand:
		err = s.ledger.callRoll(command)
	case kind == directoryCommand && s.directory != nil:
		var next *directory
		if next, err = s.directory.with(command); err == nil {
			s.directory = next
		}
	default:
		err = fmt.Errorf("command kind %d: %w", kind, errNewerFormat)
	}
	return err
}
