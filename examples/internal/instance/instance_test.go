package instance

import (
	"context"
	"syscall"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
)

func TestAnInterruptClosesTheMemberAndIsNoFailure(t *testing.T) {
	eng := enginetest.New(t)
	ctx, interrupt := context.WithCancel(t.Context())
	testkit.OK(t, Run(ctx, eng, func(ctx context.Context, _ *engine.Engine) error {
		interrupt()
		return ctx.Err()
	}))
	testkit.Is(t, eng.Err(), engine.ErrClosed)
}

func TestAFailedMemberStopsTheProgramAndIsReported(t *testing.T) {
	cluster := enginetest.NewCluster(t, 1)
	cluster.FailDisk(0, syscall.ENOSPC)
	err := Run(t.Context(), cluster.Engine(0), func(ctx context.Context, eng *engine.Engine) error {
		_, _ = eng.Put(ctx, "/full", nil) // a program may overlook the failure
		testkit.Receive(t, "the end of the program's context", ctx.Done())
		return nil
	})
	testkit.Is(t, err, engine.ErrDiskFailed)
}

func TestANameWithoutPeersIsRefused(t *testing.T) {
	if eng, err := open("", "a", ""); err == nil {
		testkit.OK(t, eng.Close())
		t.Error("the member opened alone")
	}
}
