package replication

import (
	"fmt"

	"github.com/paddock/paddock/internal/wire"
)

// An entry is one member's batch of commands, as it stands in the Raft log: the
// format version, the fields below, and then each command's kind and bytes.
type entry struct {
	member   MemberID
	run      Run
	counter  uint64 // 1, 2, 3... within the run and the shard
	received uint64 // the member has the results of its entries up to this counter
	time     int64
	commands []byte
}

type commandKind byte

const (
	withdrawnCommand commandKind = iota // its caller left before it was proposed
	machineCommand
	directoryCommand
	rollCommand // tells the ledger who the members are
)

func (e entry) encode() []byte {
	encoded := wire.AppendUints(make([]byte, 0, 64+len(e.commands)),
		formatVersion, uint64(e.member), e.run.Boot, e.run.Nonce, e.counter, e.received, uint64(e.time))
	return append(encoded, e.commands...)
}

func decodeEntry(encoded []byte) (entry, error) {
	r := wire.NewReader(encoded)
	if version := r.Uint(); version > formatVersion {
		return entry{}, fmt.Errorf("its format is %d: %w", version, errNewerFormat)
	}
	e := entry{
		member: MemberID(r.Uint()), run: Run{r.Uint(), r.Uint()},
		counter: r.Uint(), received: r.Uint(), time: int64(r.Uint()), commands: r.Rest(),
	}
	return e, r.Err()
}

func appendCommand(commands []byte, kind commandKind, command []byte) []byte {
	return wire.AppendBytes(append(commands, byte(kind)), command)
}
