package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/lni/vfs"
)

// OS is the machine's file system.
var OS vfs.FS = osFS{vfs.Default}

type osFS struct{ vfs.FS }

// ErrLocked reports that the lock is held, by this process or another.
var ErrLocked = errors.New("another member has it open")

// Lock uses flock, which unlike fcntl also keeps out the holder's own process.
func (osFS) Lock(name string) (io.Closer, error) {
	lock := flock.New(name)
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrLocked
	}
	return lock, err
}

func (osFS) Create(name string) (vfs.File, error) { return openToWrite(name, os.O_TRUNC) }

func (osFS) ReuseForWrite(from, to string) (vfs.File, error) {
	if err := os.Rename(from, to); err != nil {
		return nil, err
	}
	return openToWrite(to, 0)
}

func openToWrite(name string, flag int) (vfs.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|flag, 0o600)
	if err != nil {
		return nil, err
	}
	if filepath.Ext(name) != ".log" {
		return file, nil
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &walFile{File: file, size: info.Size()}, nil
}

// A walFile is one of Pebble's write-ahead logs. It grows by stretches of
// zeros ahead of its records, because syncing bytes that replace others spares
// the file system's journal, and so costs about half as much.
type walFile struct {
	*os.File
	written, size int64
}

var stretch [256 << 10]byte

func (w *walFile) Write(p []byte) (int, error) {
	n, err := w.File.Write(p)
	w.written += int64(n)
	if err == nil && w.written > w.size {
		_, err = w.WriteAt(stretch[:], w.written)
		w.size = w.written + int64(len(stretch))
	}
	return n, err
}

func (w *walFile) Sync() error { return syncData(w.File) }
