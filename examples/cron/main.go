// Cron runs each job on one instance at a time, and records one run for each due time.
//
// Alone, keeping nothing:
//
//	go run ./examples/cron
//
// As three, of which any one may be killed and started again:
//
//	go build ./examples/cron
//	export PADDOCK_SECRET=$(openssl rand -base64 32)
//	export PADDOCK_PEERS=a=127.0.0.1:7401,b=127.0.0.1:7402,c=127.0.0.1:7403
//	for name in a b c; do ./cron -name $name -dir cron-data/$name & done
//
// # What happens exactly once
//
// The record does: every due time gets one, in order, and those that pass while
// no instance can run the job are made up for afterwards.
//
// The work happens at least once. If an instance dies or loses its session between
// the work and the record, its successor does that work again; and an instance that
// was paused may wake and go on with it meanwhile. So work that reaches outside
// Paddock should use the due time as an idempotency key, and the token as a fence.
//
// Due times go by the wall clock of the instance that has the job. A wrong clock
// makes runs early or late, but neither repeats nor skips one.
package main

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/examples/internal/instance"
)

func main() {
	jobs := []job{
		{name: "billing", every: 2 * time.Second, work: announce("billing")},
		{name: "report", every: 5 * time.Second, work: announce("reporting")},
	}
	instance.Main(func(ctx context.Context, eng *engine.Engine) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, j := range jobs {
			group.Go(func() error { return j.schedule(ctx, eng) })
		}
		return group.Wait()
	})
}

func announce(what string) workFunc {
	return func(_ context.Context, due time.Time, token uint64) error {
		slog.Info(what, "due", due.Format(time.RFC3339), "token", token)
		return nil
	}
}
