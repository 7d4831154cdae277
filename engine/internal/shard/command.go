package shard

import (
	"errors"
	"time"

	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/internal/op"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/replication"
	"github.com/paddock/paddock/tree"
)

// The first byte of each command. They stand in the log, so none may change.
const (
	txnCommand = iota + 1
	openSessionCommand
	renewCommand
	endSessionsCommand
	lapseCommand
	expireNodesCommand
	mountCommand
	sealCommand
	unmountCommand
	rebirthCommand
	updateCommand
)

// AppendTxn appends the command for a transaction, whose result is for
// znode.DecodeResult.
func AppendTxn(dst []byte, ops []tree.Op) ([]byte, error) {
	return znode.EncodeTxn(append(dst, txnCommand), ops)
}

// AppendUpdate is AppendTxn for an optimistic update of the first operation's
// path, whose outcome counts in [Turns].
func AppendUpdate(dst []byte, ops []tree.Op) ([]byte, error) {
	return znode.EncodeTxn(wire.AppendBytes(append(dst, updateCommand), ops[0].Path), ops)
}

// OpenSession returns a command for the root shard, whose result is for OpenedSession.
func OpenSession(ttl time.Duration) []byte {
	return wire.AppendUints([]byte{openSessionCommand}, uint64(ttl))
}

// OpenedSession decodes the result of OpenSession.
func OpenedSession(result []byte) tree.SessionID {
	r := wire.NewReader(result)
	return tree.SessionID(r.Uint())
}

// Renew returns the command, for the root shard, that keeps its proposer's sessions.
func Renew() []byte { return []byte{renewCommand} }

// EndSessions returns the command that deletes sessions' nodes in a shard. In the
// root shard it ends the sessions as well.
func EndSessions(ids []tree.SessionID) []byte {
	command := []byte{endSessionsCommand}
	for _, id := range ids {
		command = wire.AppendUints(command, uint64(id))
	}
	return command
}

// Lapse returns the command, for the root shard, that ends a silent member's sessions.
func Lapse(lapse lease.Lapse) []byte {
	return wire.AppendUints([]byte{lapseCommand}, lapse.Member, lapse.Renewal, uint64(lapse.Silence))
}

// Mount returns the command that puts a shard's stub in its parent. Its result
// is for Mounted.
func Mount(path string, shard replication.ShardID) []byte {
	return wire.AppendUints(wire.AppendBytes([]byte{mountCommand}, path), uint64(shard))
}

// Mounted decodes the result of Mount into the new shard's seed.
func Mounted(result []byte) (seed []byte, err error) {
	r := wire.NewReader(result)
	err = readFailure(&r)
	return r.Rest(), err
}

// Seal returns the command that closes an empty shard to writes. Its result is
// for Sealed.
func Seal() []byte { return []byte{sealCommand} }

// Sealed decodes the result of Seal.
func Sealed(result []byte) error {
	r := wire.NewReader(result)
	return readFailure(&r)
}

// Unmount returns the command that takes a stub out of its parent, and lifts the
// parent's revision above floor.
func Unmount(path string, shard replication.ShardID, floor tree.Revision) []byte {
	return wire.AppendUints(wire.AppendBytes([]byte{unmountCommand}, path), uint64(shard), uint64(floor))
}

// Rebirth returns the command that readies a shard for a new cluster: it ends all
// sessions, and lifts revisions and session ids above any that the old cluster
// can have reached, at less than a million transactions a second.
func Rebirth(now time.Time) []byte {
	return wire.AppendUints([]byte{rebirthCommand}, uint64(now.UnixMicro()))
}

// failures are what Mount and Seal can come to, by the byte in their result.
var failures = []error{
	nil, op.ErrMoved, tree.ErrNodeExists, tree.ErrNotEmpty, tree.ErrEphemeralParent, tree.ErrQuota, tree.ErrBadPath,
}

func appendFailure(result []byte, err error) []byte {
	code := 0
	for code < len(failures)-1 && !errors.Is(err, failures[code]) {
		code++
	}
	return append(result, byte(code))
}

func readFailure(r *wire.Reader) error { return failures[min(int(r.Byte()), len(failures)-1)] }
