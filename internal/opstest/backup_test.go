package opstest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/memdisk"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

func backupOf(t testing.TB, eng *engine.Engine) []byte {
	t.Helper()
	var backup bytes.Buffer
	testkit.OK(t, eng.Backup(testkit.Context(t), &backup))
	return backup.Bytes()
}

// restored opens a lone member from a backup.
func restored(t *testing.T, backup []byte) *engine.Engine {
	t.Helper()
	config := loneOn(memdisk.New())
	testkit.OK(t, engine.Restore(config, bytes.NewReader(backup)))
	return open(t, config)
}

func TestBackupUnderLoadHasEarlierWritesAndWholeTransactions(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 3)
	c.AddObserver()
	stop := j.keepWriting(t, c.Engine(0))
	pair := []tree.Op{tree.Put(mount+"/a", nil), tree.Put(mount+"/z", nil)} // the journal lies between
	testkit.Must(c.Engine(1).Multi(testkit.Context(t), pair...))(t)
	ctx, enough := context.WithCancel(t.Context())
	var pairing sync.WaitGroup
	defer pairing.Wait()
	defer enough()
	pairing.Go(func() {
		for ctx.Err() == nil {
			_, _ = c.Engine(1).Multi(ctx, pair...)
		}
	})
	for _, eng := range c.Engines() {
		j.awaitMore(t, 20)
		before := j.frozen()
		copied := restored(t, backupOf(t, eng))
		before.check(t, copied)
		first, last := testkit.Must(copied.View().Get(mount+"/a"))(t), testkit.Must(copied.View().Get(mount+"/z"))(t)
		if first.Modified != last.Modified {
			t.Fatalf("half a transaction: revisions %d and %d", first.Modified, last.Modified)
		}
	}
	testkit.OK(t, stop())
}

// stuckBackup begins a backup whose writer takes one byte, and then waits for
// whoever reads the rest.
func stuckBackup(ctx context.Context, t *testing.T, eng *engine.Engine) (first []byte, rest *io.PipeReader, outcome <-chan error) {
	t.Helper()
	rest, to := io.Pipe()
	t.Cleanup(func() { _ = rest.Close() })
	result := make(chan error, 1)
	go func() {
		result <- eng.Backup(ctx, to)
		_ = to.Close()
	}()
	first = make([]byte, 1)
	testkit.Must(io.ReadFull(rest, first))(t)
	return first, rest, result
}

func TestStuckBackupHoldsUpNoWrite(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 1, enginetest.CompactEvery(smallLog))
	before := contents(c.Engine(0))
	first, rest, outcome := stuckBackup(testkit.Context(t), t, c.Engine(0))
	j.fill(t, c.Engine(0), 100)
	copied := restored(t, append(first, testkit.Must(io.ReadAll(rest))(t)...))
	testkit.OK(t, <-outcome)
	testkit.OK(t, copied.Sync(testkit.Context(t)))
	if got := contents(copied); len(got) != len(before) {
		t.Fatalf("the backup has %d nodes, and the tree had %d when it began", len(got), len(before))
	}
}

func TestInterruptedBackupNamesTheCauseAndCannotBeRestored(t *testing.T) {
	t.Parallel()
	for _, cause := range []error{engine.ErrClosed, context.Canceled, errInjected} {
		t.Run(cause.Error(), func(t *testing.T) {
			t.Parallel()
			c, j := newCluster(t, 1)
			ctx, cancel := context.WithCancel(testkit.Context(t))
			defer cancel()
			for range 40 { // so many blocks that the interruption cannot come too late
				testkit.OK(t, j.write(ctx, c.Engine(0), 64<<10))
			}
			first, rest, outcome := stuckBackup(ctx, t, c.Engine(0))
			switch {
			case errors.Is(cause, engine.ErrClosed):
				testkit.OK(t, c.Engine(0).Close())
			case errors.Is(cause, context.Canceled):
				cancel()
				j.fill(t, c.Engine(0), 2)
			default:
				testkit.OK(t, rest.CloseWithError(cause))
			}
			written, _ := io.ReadAll(rest)
			testkit.Is(t, testkit.Receive(t, "Backup to return", outcome), cause)
			testkit.Is(t, engine.Restore(loneOn(memdisk.New()), bytes.NewReader(append(first, written...))), engine.ErrBadBackup)
			j.resume(t, c.Restart(0))
		})
	}
}

func TestBackupsRacingCloseAreWholeOrFail(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 1)
	for range 10 {
		eng, outcome := c.Restart(0), make(chan error)
		whole := backupOf(t, eng)
		go func() {
			for {
				var backup bytes.Buffer
				if err := eng.Backup(t.Context(), &backup); err != nil {
					outcome <- err
					return
				}
				whole = backup.Bytes()
			}
		}()
		j.check(t, eng)
		testkit.OK(t, eng.Close())
		testkit.Is(t, testkit.Receive(t, "Backup to return", outcome), engine.ErrClosed)
		j.check(t, restored(t, whole))
	}
}

func TestDamagedBackupIsRefusedAndLeavesNoData(t *testing.T) {
	t.Parallel()
	eng := openMounted(t, loneOn(memdisk.New()))
	testkit.Must(eng.Put(testkit.Context(t), mount+"/kept", []byte("data")))(t)
	backup, config := backupOf(t, eng), loneOn(memdisk.New())
	refuse := func(what string, at int, damaged io.Reader) {
		t.Helper()
		if err := engine.Restore(config, damaged); !errors.Is(err, engine.ErrBadBackup) {
			t.Fatalf("%s byte %d of %d: got %v", what, at, len(backup), err)
		}
		if left := testkit.Must(diskOf(config).List(config.Dir))(t); len(left) > 0 {
			t.Fatalf("%s byte %d: %q remain", what, at, left)
		}
	}
	for at := range backup {
		refuse("cut at", at, bytes.NewReader(backup[:at]))
		if at < 32 || at%5 == 0 || at >= len(backup)-16 {
			flipped := bytes.Clone(backup)
			flipped[at] ^= 1 << (at % 8)
			refuse("flipped at", at, bytes.NewReader(flipped))
		}
	}
	refuse("run on after", len(backup), io.MultiReader(bytes.NewReader(backup), strings.NewReader("\n")))
	refuse("unreadable after", 40, io.MultiReader(bytes.NewReader(backup[:40]), iotest.ErrReader(errInjected)))

	testkit.OK(t, engine.Restore(config, iotest.OneByteReader(bytes.NewReader(backup))))
	testkit.Must(open(t, config).Get(testkit.Context(t), mount+"/kept"))(t)
}

func TestRestoreRefusesADirectoryThatAMemberHasUsed(t *testing.T) {
	t.Parallel()
	config := engine.Config{Dir: t.TempDir()}
	eng := open(t, config)
	backup := backupOf(t, eng)
	j := newJournal(t, eng)
	testkit.Is(t, engine.Restore(config, bytes.NewReader(backup)), engine.ErrWrongDirectory)
	testkit.Is(t, engine.Recover(config), engine.ErrWrongDirectory)
	testkit.OK(t, eng.Close())
	testkit.Is(t, engine.Restore(config, bytes.NewReader(backup)), engine.ErrWrongDirectory)
	j.resume(t, open(t, config))
}

// FuzzRestore wants any input to be refused cleanly, or to give a member that serves.
func FuzzRestore(f *testing.F) {
	backup := testkit.Must(os.ReadFile(formatBackup))(f)
	f.Add(backup)
	f.Add(backup[:len(backup)/2])
	f.Add([]byte("paddock backup\n\x01\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, backup []byte) {
		config := loneOn(memdisk.New())
		if err := engine.Restore(config, bytes.NewReader(backup)); err != nil {
			testkit.Is(t, err, engine.ErrBadBackup)
			return
		}
		testkit.OK(t, open(t, config).Sync(testkit.Context(t)))
	})
}
