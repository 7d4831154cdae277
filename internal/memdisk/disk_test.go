package memdisk_test

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/lni/vfs"

	"github.com/paddock/paddock/internal/memdisk"
	"github.com/paddock/paddock/internal/testkit"
)

func syncDir(t *testing.T, d *memdisk.Disk, dir string) {
	testkit.OK(t, testkit.Must(d.OpenDir(dir))(t).Sync())
}

// syncedFile makes a file whose bytes are durable, but not its name.
func syncedFile(t *testing.T, d *memdisk.Disk, name string, contents []byte) vfs.File {
	f := testkit.Must(d.Create(name))(t)
	testkit.Must(f.Write(contents))(t)
	testkit.OK(t, f.Sync())
	return f
}

func read(t *testing.T, d *memdisk.Disk, name string) []byte {
	return testkit.Must(io.ReadAll(testkit.Must(d.Open(name))(t)))(t)
}

func TestPowerLossUndoesUnsyncedWrites(t *testing.T) {
	d := memdisk.New()
	f := syncedFile(t, d, "/f", []byte("synced"))
	syncDir(t, d, "/")
	testkit.Must(f.Write([]byte(" and more")))(t)
	testkit.Must(f.WriteAt([]byte("SY"), 0))(t)
	if got := read(t, d, "/f"); string(got) != "SYnced and more" {
		t.Errorf("before the loss, got %q", got)
	}
	d.LosePower(nil)
	if got := read(t, d, "/f"); string(got) != "synced" {
		t.Errorf("after the loss, got %q", got)
	}
}

func TestNamesLastOnlyOnceTheirDirectoryIsSynced(t *testing.T) {
	d := memdisk.New()
	for _, name := range []string{"/removed", "/renamed"} {
		syncedFile(t, d, name, nil)
	}
	syncDir(t, d, "/")
	testkit.OK(t, d.Remove("/removed"))
	testkit.OK(t, d.Rename("/renamed", "/other"))
	testkit.OK(t, d.MkdirAll("/dir", 0o700))
	syncedFile(t, d, "/dir/f", nil)
	syncDir(t, d, "/dir")
	d.LosePower(nil)
	if got, want := testkit.Must(d.List("/"))(t), []string{"removed", "renamed"}; !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
	_, err := d.Open("/dir/f")
	testkit.Is(t, err, fs.ErrNotExist)
}

func TestTornWritesLeaveAPrefixOfWholeSectors(t *testing.T) {
	const synced, chunk, chunks = 100, 1500, 3
	all := make([]byte, synced+chunk*chunks)
	_, _ = rand.NewChaCha8([32]byte{}).Read(all)
	sizes := map[int]bool{}
	for seed := range uint64(200) {
		d := memdisk.New()
		f := syncedFile(t, d, "/f", all[:synced])
		syncDir(t, d, "/")
		for part := range slices.Chunk(all[synced:], chunk) {
			testkit.Must(f.Write(part))(t)
		}
		d.LosePower(rand.New(rand.NewPCG(seed, 0)))
		got := read(t, d, "/f")
		if n := len(got); n < synced || !bytes.HasPrefix(all, got) || n%512 != 0 && (n-synced)%chunk != 0 {
			t.Fatalf("seed %d left %d bytes that are no such prefix", seed, n)
		}
		sizes[len(got)] = true
	}
	if !sizes[synced] || !sizes[1024] || !sizes[len(all)] {
		t.Errorf("sizes %v lack none, a torn part or all", sizes)
	}
}

func TestFaultFailsChosenOperations(t *testing.T) {
	d := memdisk.New()
	f := syncedFile(t, d, "/f", []byte("old"))
	d.SetFault(func(op, name string) error {
		if op == "write" && name == "/f" {
			return syscall.ENOSPC
		}
		return nil
	})
	_, err := f.Write([]byte("new"))
	testkit.Is(t, err, syscall.ENOSPC)
	if got := read(t, d, "/f"); string(got) != "old" {
		t.Errorf("a failed write left %q", got)
	}
	d.SetFault(nil)
	testkit.Must(f.Write([]byte("new")))(t)
}

func TestStallHoldsUpSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := memdisk.New()
		f, done := syncedFile(t, d, "/f", nil), make(chan error, 1)
		d.SetStalled(true)
		go func() { done <- f.Sync() }()
		if synctest.Wait(); len(done) > 0 {
			t.Error("a sync went through")
		}
		d.SetStalled(false)
		testkit.OK(t, <-done)
	})
}

func TestLockHasOneHolder(t *testing.T) {
	d := memdisk.New()
	held := testkit.Must(d.Lock("/LOCK"))(t)
	if _, err := d.Lock("/LOCK"); err == nil {
		t.Error("it was locked twice")
	}
	testkit.OK(t, held.Close())
	testkit.Must(d.Lock("/LOCK"))(t)
}
