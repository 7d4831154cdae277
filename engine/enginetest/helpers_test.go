package enginetest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
)

// inBubble runs a test by synctest's clock, which no load on the machine can
// upset, so that it may assert that something does not happen in a given time.
func inBubble(t *testing.T, voters int, test func(*testing.T, *enginetest.Cluster), opts ...enginetest.Option) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, enginetest.NewCluster(t, voters, opts...)) })
}

func put(t *testing.T, e *engine.Engine, path string) {
	t.Helper()
	testkit.Must(e.Put(testkit.Context(t), path, nil))(t)
}

// tryPut gives a write several times as long as an election takes.
func tryPut(t *testing.T, e *engine.Engine, path string) error {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, err := e.Put(ctx, path, nil)
	return err
}

// has asks the member's own view, and so needs no quorum.
func has(e *engine.Engine, path string) bool {
	exists, _ := e.View().Exists(path)
	return exists
}
