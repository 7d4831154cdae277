package opstest

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/memdisk"
	"github.com/paddock/paddock/internal/testkit"
)

var errInjected = errors.New("injected input/output error")

// A fault fails one call to the file system: the nth of a kind, such as
// "sync N.sst". Unlike their order, that is much the same on every run.
type fault struct {
	kind string
	nth  int

	mu    sync.Mutex
	calls map[string]int
}

var fileNumber = regexp.MustCompile(`[0-9a-f]{16}|[0-9]+`)

func (f *fault) arm(disk *memdisk.Disk) {
	disk.SetFault(func(op, name string) error {
		kind := op + " " + fileNumber.ReplaceAllString(path.Base(name), "N")
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.calls[kind]++; kind == f.kind && f.calls[kind] == f.nth {
			return errInjected
		}
		return nil
	})
}

func (f *fault) count(kind string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[kind]
}

func everyCall(nth int) int { return nth + 1 }

// someCalls is for scenarios that repeat a call hundreds of times.
func someCalls(nth int) int { return 3*nth - 1 }

// eachFault runs a scenario with no fault, and then with each that the run shows
// to be possible.
func eachFault(t *testing.T, next func(nth int) int, scenario func(*testing.T, *fault)) {
	none := &fault{calls: map[string]int{}}
	if !t.Run("none", func(t *testing.T) { scenario(t, none) }) {
		return
	} else if len(none.calls) == 0 {
		t.Fatal("the scenario never uses the disk")
	}
	for _, kind := range slices.Sorted(maps.Keys(none.calls)) {
		for nth := 1; nth <= none.calls[kind]; nth = next(nth) {
			t.Run(fmt.Sprint(kind, " ", nth), func(t *testing.T) {
				t.Parallel()
				scenario(t, &fault{kind: kind, nth: nth, calls: map[string]int{}})
			})
		}
	}
}

// checkBlame wants an error to name the fault, and not to call the directory
// damaged, at which an operator would empty it.
func checkBlame(t *testing.T, err error) {
	t.Helper()
	if err == nil {
		return
	}
	testkit.Is(t, err, errInjected)
	if errors.Is(err, engine.ErrDamaged) || !errors.Is(err, engine.ErrDiskFailed) && !errors.Is(err, engine.ErrWrongDirectory) {
		t.Fatalf("a failing disk is reported as: %v", err)
	}
}

// mend repairs a disk, which has kept only what was synced.
func mend(disk *memdisk.Disk) {
	disk.SetFault(nil)
	disk.LosePower(nil)
}

// checkFenced wants a member to have stopped for a cause, and to say so everywhere.
func checkFenced(t *testing.T, eng *engine.Engine, held tenant, cause error) {
	t.Helper()
	ctx := testkit.Context(t)
	testkit.Is(t, stopped(t, eng), engine.ErrDiskFailed, cause)
	testkit.Receive(t, "the session to be cancelled", held.Context().Done())
	_, putErr := eng.Put(ctx, mount+"/late", nil)
	_, getErr := eng.Get(ctx, "/")
	_, sessionErr := eng.NewSession(ctx)
	for _, err := range []error{putErr, getErr, sessionErr, eng.Sync(ctx)} {
		testkit.Is(t, err, engine.ErrDiskFailed, cause)
	}
	awaitProblem(t, eng, "stopped", cause.Error())
}
