package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/bench/internal/load"
)

// A strand is one of several loads that run at once.
type strand struct {
	job        load.Job[load.System]
	callers, n int
}

// together runs the strands, and returns the result of the first.
func together(ctx context.Context, s *system, r load.Request, strands ...strand) (load.Result, error) {
	results := make([]load.Result, len(strands))
	group, ctx := errgroup.WithContext(ctx)
	for i, strand := range strands {
		r := r
		r.Callers, r.N = strand.callers, strand.n
		if i > 0 {
			r.Duration += time.Second / 2 // so that the first is never measured alone
		}
		group.Go(func() (err error) {
			results[i], err = strand.job(ctx, s, r)
			return err
		})
	}
	err := group.Wait()
	return results[0], err
}

// flood times one caller's lock and unlock while 16 others write r.Keys.
func flood(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	return together(ctx, s, r, strand{load.Lock, 1, 1}, strand{load.Write, 16, 0})
}

// mix tallies the writes of 256 callers, beside readers, locks, and sessions and
// watchers that come and go.
func mix(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	return together(ctx, s, r, strand{load.Write, 256, 0}, strand{load.Read, 64, 0}, strand{load.Lock, 64, 16}, strand{churn, 0, 100})
}

// churn fans writes out to r.N watchers on a key that it then deletes.
func churn(ctx context.Context, s load.System, r load.Request) (load.Result, error) {
	member := s.(*system)
	r.Path += "-watched-on-" + member.config.Name
	if _, err := load.FanOut(ctx, s, r); err != nil {
		return load.Result{}, err
	}
	return load.Result{}, member.eng.DeleteAll(ctx, r.Path)
}
