// Package disk stands between Pebble and the file system, and turns a failing
// disk into a member that stops instead of a process that dies.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	pebblefs "github.com/cockroachdb/pebble/vfs"
	"github.com/lni/vfs"
)

// A Fence is a file system on which no change fails. Pebble exits, hangs or
// reports success when one does, so the first error trips the fence instead,
// and every later change is discarded. Whoever needs to know that a change is
// real asks Err afterwards.
type Fence struct {
	vfs.FS
	stop  func(cause error)
	cause atomic.Pointer[error]
}

var _ pebblefs.FS = (*Fence)(nil)

// NewFence wraps base. When it trips it calls stop, which has returned before
// any change is discarded: nothing that rests on one can leave the member.
func NewFence(base vfs.FS, stop func(cause error)) *Fence {
	return &Fence{FS: base, stop: stop}
}

// Trip stops the member and freezes the disk. The first cause is kept.
func (f *Fence) Trip(cause error) {
	f.stop(cause)
	f.cause.CompareAndSwap(nil, &cause)
}

// Err returns why the fence has tripped, or nil.
func (f *Fence) Err() error {
	if cause := f.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// ErrFailed is in the chain of every cause that came from the disk itself.
var ErrFailed = errors.New("paddock: disk failed")

func (f *Fence) fail(err error) { f.Trip(fmt.Errorf("%w: %w", ErrFailed, err)) }

// change runs op unless the fence has tripped, and hides its failure.
func (f *Fence) change(op func() error) error {
	if f.Err() == nil {
		if err := op(); err != nil {
			f.fail(err)
		}
	}
	return nil
}

// observe passes on a failure to read, which Pebble can bear, but trips too.
func (f *Fence) observe(err error) error {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		f.fail(err)
	}
	return err
}

func (f *Fence) writable(open func() (vfs.File, error)) *File {
	file := &File{fence: f, base: vfs.NewMemFile(nil)}
	_ = f.change(func() error {
		base, err := open()
		if err == nil {
			file.base = base
		}
		return err
	})
	return file
}

func (f *Fence) readable(base vfs.File, err error) (pebblefs.File, error) {
	if f.observe(err) != nil {
		return nil, err
	}
	return &File{fence: f, base: base}, nil
}

// Create implements Pebble's vfs.FS.
func (f *Fence) Create(name string) (pebblefs.File, error) {
	return f.writable(func() (vfs.File, error) { return f.FS.Create(name) }), nil
}

// ReuseForWrite implements Pebble's vfs.FS.
func (f *Fence) ReuseForWrite(from, to string) (pebblefs.File, error) {
	return f.writable(func() (vfs.File, error) { return f.FS.ReuseForWrite(from, to) }), nil
}

// Open implements Pebble's vfs.FS.
func (f *Fence) Open(name string, _ ...pebblefs.OpenOption) (pebblefs.File, error) {
	return f.readable(f.FS.Open(name))
}

// OpenDir implements Pebble's vfs.FS.
func (f *Fence) OpenDir(name string) (pebblefs.File, error) {
	return f.readable(f.FS.OpenDir(name))
}

// List implements Pebble's vfs.FS.
func (f *Fence) List(dir string) ([]string, error) {
	names, err := f.FS.List(dir)
	return names, f.observe(err)
}

// Stat implements Pebble's vfs.FS.
func (f *Fence) Stat(name string) (fs.FileInfo, error) {
	info, err := f.FS.Stat(name)
	return info, f.observe(err)
}

// Link implements Pebble's vfs.FS.
func (f *Fence) Link(from, to string) error {
	return f.change(func() error { return f.FS.Link(from, to) })
}

// Rename implements Pebble's vfs.FS.
func (f *Fence) Rename(from, to string) error {
	return f.change(func() error { return f.FS.Rename(from, to) })
}

// Remove implements Pebble's vfs.FS.
func (f *Fence) Remove(name string) error {
	return f.change(func() error {
		if err := f.FS.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// RemoveAll implements Pebble's vfs.FS.
func (f *Fence) RemoveAll(name string) error {
	return f.change(func() error { return f.FS.RemoveAll(name) })
}

// DirMode keeps a member's directories to their owner.
const DirMode = 0o700

// MkdirAll implements Pebble's vfs.FS.
func (f *Fence) MkdirAll(dir string, _ fs.FileMode) error {
	return f.change(func() error { return f.FS.MkdirAll(dir, DirMode) })
}

// Lock implements Pebble's vfs.FS. The member holds the whole directory's lock.
func (f *Fence) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// GetDiskUsage implements Pebble's vfs.FS.
func (f *Fence) GetDiskUsage(path string) (pebblefs.DiskUsage, error) {
	usage, err := f.FS.GetDiskUsage(path)
	if err != nil {
		err = pebblefs.ErrUnsupported // it only tunes compactions, and is no cause to stop
	}
	return pebblefs.DiskUsage(usage), err
}
