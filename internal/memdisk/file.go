package memdisk

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"time"
)

type inode struct {
	dir      bool
	data     []byte
	unsynced []write
}

// A write remembers what it replaced, so that a loss of power can undo it.
type write struct {
	offset, length int
	replaced       []byte
	formerSize     int
}

func (n *inode) writeAt(p []byte, offset int) {
	size, end := len(n.data), offset+len(p)
	n.unsynced = append(n.unsynced, write{offset, len(p), bytes.Clone(n.data[min(offset, size):min(end, size)]), size})
	n.data = append(n.data, make([]byte, max(0, end-size))...)
	copy(n.data[offset:], p)
}

// sectorSize is the unit that a disk writes whole or not at all.
const sectorSize = 512

func (n *inode) losePower(chance *rand.Rand) {
	whole := 0
	if chance != nil {
		whole = chance.IntN(len(n.unsynced) + 1)
	}
	for i := len(n.unsynced) - 1; i >= whole; i-- {
		w, kept := n.unsynced[i], 0
		if chance != nil && i == whole {
			kept = max(0, (w.offset+chance.IntN(w.length+1))/sectorSize*sectorSize-w.offset)
		}
		if kept < len(w.replaced) {
			copy(n.data[w.offset+kept:], w.replaced[kept:])
		}
		if kept == 0 {
			n.data = n.data[:w.formerSize]
		} else {
			n.data = n.data[:max(w.formerSize, w.offset+kept)]
		}
	}
	n.unsynced = nil
}

type file struct {
	disk   *Disk
	name   string
	node   *inode
	offset int64
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do("read", f.name, func(string) (err error) {
		n, err = bytes.NewReader(f.node.data).ReadAt(p, offset)
		return err
	})
	return n, err
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 {
		err = nil
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do("write", f.name, func(string) error {
		f.node.writeAt(p, int(offset))
		n = len(p)
		return nil
	})
	return n, err
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *file) Sync() error {
	d := f.disk
	d.mu.Lock()
	stall := d.stall
	d.mu.Unlock()
	if stall != nil {
		<-stall
	}
	return d.do("sync", f.name, func(dir string) error {
		if f.node.unsynced = nil; f.node.dir {
			maps.DeleteFunc(d.durable, func(name string, _ *inode) bool { return isEntry(dir, name) })
			for name, node := range d.names {
				if isEntry(dir, name) {
					d.durable[name] = node
				}
			}
		}
		return nil
	})
}

func (f *file) Stat() (stat fs.FileInfo, err error) {
	err = f.disk.do("stat", f.name, func(name string) error {
		stat = f.node.info(name)
		return nil
	})
	return stat, err
}

func (*file) Seek(int64, int) (int64, error) { return 0, errors.ErrUnsupported }
func (*file) Close() error                   { return nil }

type info struct {
	name string
	size int64
	dir  bool
}

func (n *inode) info(name string) info { return info{path.Base(name), int64(len(n.data)), n.dir} }

func (i info) Name() string     { return i.name }
func (i info) Size() int64      { return i.size }
func (i info) IsDir() bool      { return i.dir }
func (info) Mode() fs.FileMode  { return 0o600 }
func (info) ModTime() time.Time { return time.Time{} }
func (info) Sys() any           { return nil }
