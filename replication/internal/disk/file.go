package disk

import (
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/lni/vfs"
)

// A File is an open file behind a Fence. It has no Fd method, with which Pebble
// would sync past the fence.
type File struct {
	fence *Fence
	base  vfs.File
}

func (f *File) Read(p []byte) (int, error) {
	n, err := f.base.Read(p)
	return n, f.fence.observe(err)
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.base.ReadAt(p, offset)
	return n, f.fence.observe(err)
}

// Stat describes the file.
func (f *File) Stat() (fs.FileInfo, error) {
	info, err := f.base.Stat()
	return info, f.fence.observe(err)
}

func (f *File) Write(p []byte) (int, error) {
	return len(p), f.fence.change(func() error {
		_, err := f.base.Write(p)
		return err
	})
}

// Overwrite writes p at the start of the file.
func (f *File) Overwrite(p []byte) {
	_ = f.fence.change(func() error {
		_, err := f.base.WriteAt(p, 0)
		return err
	})
}

// Sync makes the file durable, unless the fence trips.
func (f *File) Sync() error { return f.fence.change(f.base.Sync) }

// Close releases the file, tripped or not.
func (f *File) Close() error {
	_ = f.fence.observe(f.base.Close())
	return nil
}

// ReadFile returns a file's contents.
func (f *Fence) ReadFile(name string) ([]byte, error) {
	file, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Replace gives a file new contents, atomically and durably, and returns it
// open. The caller closes it.
func (f *Fence) Replace(name string, contents []byte) *File {
	temporary := name + ".new"
	file := f.writable(func() (vfs.File, error) { return f.FS.Create(temporary) })
	_, _ = file.Write(contents)
	_ = file.Sync()
	_ = f.Rename(temporary, name)
	_ = f.change(func() error { return syncDir(f.FS, f.PathDir(name)) })
	return file
}

// Anchor makes the names of a directory and of all its ancestors durable, whoever
// made them. One that this process may not sync is not of its making.
func (f *Fence) Anchor(dir string) {
	for parent := f.PathDir(dir); parent != dir; dir, parent = parent, f.PathDir(parent) {
		_ = f.change(func() error {
			err := syncDir(f.FS, parent)
			if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) {
				return nil
			}
			return err
		})
	}
}

func syncDir(base vfs.FS, dir string) error {
	file, err := base.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
