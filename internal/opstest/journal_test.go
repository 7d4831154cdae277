package opstest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

// A journal writes sequential nodes to each shard in turn, and remembers those
// that were acknowledged.
type journal struct {
	turn atomic.Uint64

	mu      sync.Mutex
	acked   map[string]tree.Node
	highest [2]tree.Revision // by shard
}

var journalPrefixes = [2]string{"/log/n-", mount + "/log/n-"}

// newJournal makes the mount, and begins with a few writes.
func newJournal(t testing.TB, eng *engine.Engine) *journal {
	t.Helper()
	testkit.OK(t, eng.Mount(testkit.Context(t), mount))
	j := &journal{acked: map[string]tree.Node{}}
	j.fill(t, eng, 6)
	return j
}

// write fails, too, if it is given a number or a revision that was given before.
func (j *journal) write(ctx context.Context, eng *engine.Engine, size int) error {
	turn := j.turn.Add(1)
	data, shard := make([]byte, size), turn%2
	_, _ = rand.NewChaCha8([32]byte{byte(turn), byte(turn >> 8)}).Read(data)
	j.mu.Lock()
	floor := j.highest[shard]
	j.mu.Unlock()
	node, err := eng.Create(ctx, journalPrefixes[shard], data, tree.Sequential(), tree.Parents())
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, repeated := j.acked[node.Path]; repeated || node.Created <= floor {
		return fmt.Errorf("%s at revision %d repeats a number, or is not above revision %d", node.Path, node.Created, floor)
	}
	j.acked[node.Path], j.highest[shard] = node, max(j.highest[shard], node.Created)
	return nil
}

const smallWrite = 100

func (j *journal) fill(t testing.TB, eng *engine.Engine, count int) {
	t.Helper()
	ctx := testkit.Context(t)
	for range count {
		testkit.OK(t, j.write(ctx, eng, smallWrite))
	}
}

// keepWriting writes until a write fails, or stop is called, which returns the failure.
func (j *journal) keepWriting(t testing.TB, eng *engine.Engine) (stop func() error) {
	var enough atomic.Bool
	failure := make(chan error, 1)
	go func() {
		var err error
		for err == nil && !enough.Load() {
			ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
			err = j.write(ctx, eng, smallWrite)
			cancel()
		}
		failure <- err
	}()
	return func() error {
		enough.Store(true)
		return <-failure
	}
}

// awaitMore waits until others have begun so many more writes.
func (j *journal) awaitMore(t testing.TB, count uint64) {
	t.Helper()
	goal := j.turn.Load() + count
	testkit.Eventually(t, "writes go on", func() bool { return j.turn.Load() >= goal })
}

// frozen returns a copy that later writes to j leave as it is.
func (j *journal) frozen() *journal {
	j.mu.Lock()
	defer j.mu.Unlock()
	return &journal{acked: maps.Clone(j.acked), highest: j.highest}
}

// check wants every acknowledged write on each member.
func (j *journal) check(t testing.TB, engines ...*engine.Engine) {
	t.Helper()
	acked := j.frozen().acked
	for _, eng := range engines {
		testkit.OK(t, eng.Sync(testkit.Context(t)))
		view := eng.View()
		for path, want := range acked {
			if got, err := view.Get(path); err != nil || got.Created != want.Created || !bytes.Equal(got.Data, want.Data) {
				t.Fatalf("%s lost %s, written at revision %d: it has revision %d, error %v", eng.Status().Name, path, want.Created, got.Created, err)
			}
		}
	}
}

// resume is check, after more writes through each member.
func (j *journal) resume(t testing.TB, engines ...*engine.Engine) {
	t.Helper()
	for _, eng := range engines {
		j.fill(t, eng, 2)
	}
	j.check(t, engines...)
}
