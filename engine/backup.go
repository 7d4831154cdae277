package engine

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/paddock/paddock/engine/internal/shard"
	"github.com/paddock/paddock/replication"
)

// Backup writes a checksummed copy of the whole tree, for [Restore], while writes
// go on. It works on any member. The copy has every write that returned before the
// call, and shows each shard as it was at one moment; with mounts, those moments
// differ a little. It is not encrypted.
//
// Neither the context nor Close can interrupt a Write to the writer, but Close does
// not wait for one.
func (e *Engine) Backup(ctx context.Context, to io.Writer) error {
	return e.member.explain(ctx, e.member.node.Backup(ctx, to))
}

// Restore prepares an unused directory so that the member, when it is opened with
// the same Config, founds a new cluster from a backup. The other Peers start with
// empty directories, or restored from the same backup.
//
// The new cluster has no sessions. Its revisions, and so its tokens, are above all
// of the old cluster's, provided that this machine's clock is right, and it
// refuses the old cluster's members. A backup that is cut off or damaged fails
// with [ErrBadBackup], and leaves no data behind.
func Restore(config Config, backup io.Reader) error {
	resolved, err := config.resolveForFounding()
	if err != nil {
		return err
	}
	return replication.Restore(resolved, backup, shard.Rebirth(time.Now()))
}

// Recover is the way out when the quorum is lost for good. It is [Restore] from
// what a surviving member's own directory holds, in place: close the member, call
// Recover, and open it with the same Config, whose Peers list the new cluster's
// voters. Those start with empty directories.
//
// Writes that the survivor never received are lost, so choose the one that
// [Engine.Status] shows furthest along, and make sure that the others are stopped.
func Recover(config Config) error {
	resolved, err := config.resolveForFounding()
	if err != nil {
		return err
	}
	return replication.Recover(resolved, shard.Rebirth(time.Now()))
}

func (c Config) resolveForFounding() (replication.Config, error) {
	if c.InMemory {
		return replication.Config{}, fmt.Errorf("%w: InMemory: leaves no directory to found a cluster in", ErrBadConfig)
	}
	resolved, err := c.resolve()
	resolved.NewMachine = shard.NewState().NewMachine
	return resolved, err
}
