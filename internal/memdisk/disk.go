// Package memdisk is a disk in memory that can stall, fail and lose power.
package memdisk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/lni/vfs"
)

// A Disk is a vfs.FS. A file's bytes are durable once it is synced, and its name
// once its directory is.
type Disk struct {
	mu      sync.Mutex
	names   map[string]*inode
	durable map[string]*inode
	locks   map[string]bool
	fault   func(op, name string) error
	stall   chan struct{} // non-nil while syncs must wait
}

var _ vfs.FS = (*Disk)(nil)

// New returns an empty Disk.
func New() *Disk {
	root := map[string]*inode{"/": {dir: true}}
	return &Disk{names: root, durable: maps.Clone(root), locks: map[string]bool{}}
}

// SetFault has fault asked before every operation, which fails with its error if
// there is one. nil mends the disk.
func (d *Disk) SetFault(fault func(op, name string) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = fault
}

// SetStalled makes syncs wait, or lets them go on.
func (d *Disk) SetStalled(stalled bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if stalled && d.stall == nil {
		d.stall = make(chan struct{})
	} else if !stalled && d.stall != nil {
		close(d.stall)
		d.stall = nil
	}
}

// LosePower takes the disk back to what was synced. Given a source of chance,
// each file also keeps some of its later writes, the last of them torn. No file
// may be in use.
func (d *Disk) LosePower(chance *rand.Rand) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if chance != nil && chance.IntN(2) == 0 {
		d.durable = d.names
	}
	d.names = map[string]*inode{}
	for _, name := range slices.Sorted(maps.Keys(d.durable)) { // parents first
		if name == "/" || d.names[path.Dir(name)] != nil {
			d.names[name] = d.durable[name]
			d.names[name].losePower(chance)
		}
	}
	d.durable = maps.Clone(d.names)
}

// do runs an operation on a name, under the lock, unless the disk is at fault.
func (d *Disk) do(op, name string, work func(name string) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	name = path.Join("/", name)
	var err error
	if d.fault != nil {
		err = d.fault(op, name)
	}
	if err == nil {
		err = work(name)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func (d *Disk) place(name string, node *inode) error {
	if parent := d.names[path.Dir(name)]; parent == nil || !parent.dir {
		return fs.ErrNotExist
	}
	d.names[name] = node
	return nil
}

// on is do for a name that must exist.
func (d *Disk) on(op, name string, work func(name string, node *inode) error) error {
	return d.do(op, name, func(name string) error {
		if node := d.names[name]; node != nil {
			return work(name, node)
		}
		return fs.ErrNotExist
	})
}

// Create implements vfs.FS.
func (d *Disk) Create(name string) (vfs.File, error) {
	if err := d.do("create", name, func(name string) error { return d.place(name, &inode{}) }); err != nil {
		return nil, err
	}
	return d.Open(name)
}

// Open implements vfs.FS.
func (d *Disk) Open(name string, _ ...vfs.OpenOption) (opened vfs.File, err error) {
	err = d.on("open", name, func(name string, node *inode) error {
		opened = &file{disk: d, name: name, node: node}
		return nil
	})
	return opened, err
}

// OpenDir implements vfs.FS.
func (d *Disk) OpenDir(name string) (vfs.File, error) { return d.Open(name) }

// OpenForAppend implements vfs.FS. Paddock does not call it.
func (*Disk) OpenForAppend(string) (vfs.File, error) { return nil, errors.ErrUnsupported }

// ReuseForWrite implements vfs.FS.
func (d *Disk) ReuseForWrite(from, to string) (vfs.File, error) {
	if err := d.Rename(from, to); err != nil {
		return nil, err
	}
	return d.Open(to)
}

// Link implements vfs.FS.
func (d *Disk) Link(from, to string) error {
	return d.on("link", from, func(_ string, node *inode) error { return d.place(path.Join("/", to), node) })
}

// Rename implements vfs.FS, for files.
func (d *Disk) Rename(from, to string) error {
	return d.on("rename", from, func(from string, node *inode) error {
		delete(d.names, from)
		return d.place(path.Join("/", to), node)
	})
}

// Remove implements vfs.FS.
func (d *Disk) Remove(name string) error {
	return d.on("remove", name, func(name string, _ *inode) error {
		delete(d.names, name)
		return nil
	})
}

// RemoveAll implements vfs.FS.
func (d *Disk) RemoveAll(name string) error {
	return d.do("remove", name, func(top string) error {
		maps.DeleteFunc(d.names, func(name string, _ *inode) bool { return name == top || strings.HasPrefix(name, top+"/") })
		return nil
	})
}

// MkdirAll implements vfs.FS.
func (d *Disk) MkdirAll(dir string, _ fs.FileMode) error {
	return d.do("mkdir", dir, func(dir string) error {
		for ; d.names[dir] == nil; dir = path.Dir(dir) {
			d.names[dir] = &inode{dir: true}
		}
		return nil
	})
}

// Lock implements vfs.FS.
func (d *Disk) Lock(name string) (io.Closer, error) {
	return lock{d, path.Join("/", name)}, d.do("lock", name, func(name string) error {
		if d.locks[name] {
			return errors.New("another member has it open")
		}
		d.locks[name] = true
		return nil
	})
}

type lock struct {
	disk *Disk
	name string
}

func (l lock) Close() error {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	delete(l.disk.locks, l.name)
	return nil
}

// List implements vfs.FS.
func (d *Disk) List(dir string) (entries []string, err error) {
	err = d.on("list", dir, func(dir string, _ *inode) error {
		for name := range d.names {
			if isEntry(dir, name) {
				entries = append(entries, path.Base(name))
			}
		}
		return nil
	})
	slices.Sort(entries)
	return entries, err
}

func isEntry(dir, name string) bool { return name != "/" && path.Dir(name) == dir }

// Stat implements vfs.FS.
func (d *Disk) Stat(name string) (stat fs.FileInfo, err error) {
	err = d.on("stat", name, func(name string, node *inode) error {
		stat = node.info(name)
		return nil
	})
	return stat, err
}

// PathBase implements vfs.FS.
func (*Disk) PathBase(name string) string { return path.Base(name) }

// PathJoin implements vfs.FS.
func (*Disk) PathJoin(parts ...string) string { return path.Join(parts...) }

// PathDir implements vfs.FS.
func (*Disk) PathDir(name string) string { return path.Dir(name) }

// GetDiskUsage implements vfs.FS.
func (*Disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{}, errors.ErrUnsupported
}
