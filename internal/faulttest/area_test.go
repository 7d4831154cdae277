package faulttest

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync/atomic"

	"github.com/paddock/paddock/engine"
)

// An area is the callers' part of one shard. It holds two registers, two locks,
// the sessions' ephemerals, and a journal to which every write adds its id in the
// same transaction. At the end, the journal is the shard's true history.
type area struct {
	root string
	open atomic.Bool // it is known to be mounted
}

// lastingAreas are there from the start. The others are mounted during faults.
const lastingAreas = 3

func newAreas() []*area {
	return []*area{{root: "/"}, {root: "/m"}, {root: "/m/nested"}, {root: "/late"}, {root: "/m/deep/late"}}
}

// fickleRoot is mounted and unmounted over and over, between grants of fickleLock.
const (
	fickleRoot = "/m/fickle"
	fickleLock = fickleRoot + "/lock"
)

func (a *area) mount(ctx context.Context, e *engine.Engine) error {
	err := e.Mount(ctx, a.root)
	if err == nil {
		a.open.Store(true)
	}
	return err
}

func (a *area) data() string          { return path.Join(a.root, "data") }
func (a *area) journal() string       { return a.data() + "/journal" }
func (a *area) register(i int) string { return fmt.Sprintf("%s/r%d", a.data(), i) }
func (a *area) lock() string          { return path.Join(a.root, "lock") }
func (a *area) office() string        { return path.Join(a.root, "office") }
func (a *area) present() string       { return path.Join(a.root, "present") }

// records reports whether a node is one of the area's registers or journal entries.
func (a *area) records(node string) bool {
	return strings.HasPrefix(node, a.data()+"/") && node != a.journal()
}

func (tr *trial) openAreas() (open []*area) {
	for _, a := range tr.areas {
		if a.open.Load() {
			open = append(open, a)
		}
	}
	return open
}
