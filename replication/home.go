package replication

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/lni/vfs"

	"github.com/paddock/paddock/replication/internal/disk"
	"github.com/paddock/paddock/replication/internal/store"
)

const (
	lockFile     = "LOCK"
	identityFile = "MEMBER"
)

// A home is a member's data directory, locked.
type home struct {
	dir   string
	fence *disk.Fence
	lock  io.Closer
}

// openHome locks dir, which it makes if need be. A disk error calls stop.
func openHome(base vfs.FS, dir string, stop func(error)) (*home, error) {
	if err := base.MkdirAll(dir, disk.DirMode); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrWrongDirectory, err)
	}
	lock, err := base.Lock(base.PathJoin(dir, lockFile))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrWrongDirectory, err)
	}
	return &home{dir: dir, fence: disk.NewFence(base, stop), lock: lock}, nil
}

func (h *home) close() { _ = h.lock.Close() }

func (h *home) path(name string) string { return h.fence.PathJoin(h.dir, name) }

// readIdentity returns nil for a directory that no member has used.
func (h *home) readIdentity() (*identity, error) {
	contents, err := h.fence.ReadFile(h.path(identityFile))
	if err == nil {
		return decodeIdentity(contents)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, h.fence.Err()
	}
	databases, err := h.databases()
	if err == nil && len(databases) > 0 {
		err = fmt.Errorf("%w: it has a database but no %s file, as after a Restore that was cut off", ErrDamaged, identityFile)
	}
	return nil, err
}

func (h *home) writeIdentity(id *identity) error {
	if id.Cluster == 0 {
		h.fence.Anchor(h.dir)
	}
	_ = h.fence.Replace(h.path(identityFile), id.encode()).Close()
	return h.fence.Err()
}

func (h *home) databases() (databases []string, err error) {
	names, err := h.fence.List(h.dir)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDiskFailed, err)
	}
	for _, name := range names {
		if strings.HasPrefix(name, databasePrefix) {
			databases = append(databases, name)
		}
	}
	return databases, nil
}

func (h *home) openStore(id *identity) (*store.Store, error) {
	return store.Open(h.fence, h.path(id.database()), id.Boot == 0)
}

// sweep deletes every database but that of keep, which may be nil. It goes round
// the fence, so that a full disk gets its space back.
func (h *home) sweep(keep *identity) {
	databases, _ := h.databases()
	for _, name := range databases {
		if keep == nil || name != keep.database() {
			_ = h.fence.FS.RemoveAll(h.path(name))
		}
	}
}
