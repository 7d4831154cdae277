// Package testkit has the helpers that tests of several packages share.
package testkit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/backoff"
)

// Patience is how long a test waits for what should happen, on a machine that is
// badly overloaded.
const Patience = time.Minute

// Context ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// OK fails the test on an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must unwraps a call's results: Must(eng.Get(ctx, path))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		OK(t, err)
		return value
	}
}

// Is fails the test unless err matches every one of want.
func Is(t testing.TB, err error, want ...error) {
	t.Helper()
	for _, target := range want {
		if !errors.Is(err, target) {
			t.Fatalf("got error %v; want %v", err, target)
		}
	}
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for pause := (backoff.Backoff{First: time.Millisecond, Limit: 50 * time.Millisecond}); !holds(); {
		if !pause.Wait(ctx, nil) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Receive waits for a value from a channel, or for it to be closed.
func Receive[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

var portsTaken atomic.Int32

// FreeAddr returns a loopback address on which nothing listens. Its port is below
// those that the system hands out for dialing, and in a run that depends on the
// process, so that it stays free while a member restarts.
func FreeAddr(t testing.TB) string {
	t.Helper()
	const first, run, runs = 10_000, 250, 80
	for range run {
		addr := fmt.Sprintf("127.0.0.1:%d", first+os.Getpid()%runs*run+int(portsTaken.Add(1))%run)
		if listener, err := net.Listen("tcp", addr); err == nil {
			OK(t, listener.Close())
			return addr
		}
	}
	t.Fatal("no free port")
	return ""
}
