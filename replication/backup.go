package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"reflect"

	"github.com/paddock/paddock/replication/internal/store"
	"github.com/paddock/paddock/replication/internal/stream"
)

// A backup is backupMagic, a byte with the format version, and then a stream of
// records for each started shard, in the order of the root's directory.
const backupMagic = "paddock backup\n"

// Backup writes every shard's state, each as it was at one moment after the
// call began. Writes go on meanwhile.
func (n *Node) Backup(ctx context.Context, to io.Writer) error {
	// The states are read, on the member's crew, at the pace of the caller's
	// writer. The pipe lets Close part them if that writer is stuck.
	reader, writer := io.Pipe()
	defer reader.Close()
	defer context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })()
	defer context.AfterFunc(n.ctx, func() { writer.CloseWithError(n.Err()) })()
	if !n.crew.Go(func() { writer.CloseWithError(n.writeBackup(ctx, writer)) }) {
		return n.Err()
	}
	_, err := io.Copy(to, reader)
	return err
}

func (n *Node) writeBackup(ctx context.Context, to io.Writer) error {
	for {
		if err := n.Sync(ctx, Root); err != nil {
			return err
		}
		before := n.directory()
		states, err := n.freeze(ctx, before.Shards)
		// A shard that came or went meanwhile could be half in the backup.
		whole := err == nil && reflect.DeepEqual(before.Shards, n.Shards())
		if whole {
			err = writeStates(to, states)
		}
		for _, state := range states {
			state.Close()
		}
		if whole || err != nil && !errors.Is(err, ErrNoShard) {
			return err
		}
	}
}

func (n *Node) freeze(ctx context.Context, shards []Shard) (states []*store.Frozen, err error) {
	for _, shard := range shards {
		if !shard.Started() {
			continue
		}
		r, err := n.awaitReplica(ctx, shard.ID)
		if err == nil {
			err = r.barrier.wait(ctx)
		}
		if err != nil {
			return states, err
		}
		r.machine.save()
		states = append(states, r.disk.Freeze())
	}
	return states, nil
}

func writeStates(to io.Writer, states []*store.Frozen) error {
	if _, err := to.Write(append([]byte(backupMagic), formatVersion)); err != nil {
		return err
	}
	w := stream.NewWriter(to)
	for _, state := range states {
		if err := writeState(w, state); err != nil {
			return err
		}
	}
	return nil
}

// A backupSource reads a backup, for Restore.
type backupSource struct {
	backup io.Reader
	digest hash.Hash64
	from   *stream.Reader
}

func openBackup(backup io.Reader) (*backupSource, error) {
	b := &backupSource{digest: fnv.New64a()}
	b.backup = io.TeeReader(backup, b.digest)
	b.from = stream.NewReader(b.backup)
	header := make([]byte, len(backupMagic)+1)
	_, err := io.ReadFull(b.backup, header)
	switch version := header[len(backupMagic)]; {
	case err != nil:
		err = fmt.Errorf("cut short: %w", err)
	case string(header[:len(backupMagic)]) != backupMagic || version == 0:
		err = errors.New("it does not begin like one; if it is compressed, unpack it first")
	case version > formatVersion:
		err = fmt.Errorf("its format is %d: %w", version, errNewerFormat)
	}
	return b, badBackup(err)
}

func badBackup(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrBadBackup, err)
}

func (b *backupSource) load(_ Shard, into *state, copied recordSink) error {
	err := into.load(copying(b.from.Records(), copied))
	return badBackup(cmp.Or(b.from.Err(), err))
}

// finish names the backup by its contents, so that members restored from the
// same one can tell.
func (b *backupSource) finish() (uint64, error) {
	if _, err := io.CopyN(io.Discard, b.backup, 1); !errors.Is(err, io.EOF) {
		return 0, badBackup(cmp.Or(err, errors.New("more follows its end")))
	}
	return b.digest.Sum64() | 1, nil
}
