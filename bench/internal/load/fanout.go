package load

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// FanOut sets r.N watchers on a new key in r.Path, each in its own goroutine. A
// turn lasts from the start of a write until the last watcher has its value.
func FanOut(ctx context.Context, s System, r Request) (Result, error) {
	r.Keys.Dirs, r.Keys.Count = []string{r.Path}, 1
	if _, err := Fill(ctx, s, r); err != nil {
		return Result{}, err
	}
	key, watchers := r.Keys.Name(0), make([]Watcher, r.N)
	err := Each(ctx, r.N, 256, func(ctx context.Context, i int) (err error) {
		watchers[i], err = s.Watch(ctx, key)
		return err
	})
	if err != nil {
		return Result{}, err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	var received atomic.Int64
	allHaveIt := make(chan struct{}, 1)
	for _, watcher := range watchers {
		group.Go(func() error {
			defer watcher.Close()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			for turn := 1; ; turn++ {
				value, err := watcher.Next(ctx)
				if ctx.Err() != nil {
					return nil
				} else if err != nil {
					return err
				}
				if err := r.Keys.Check(turn, value); err != nil {
					return err
				}
				if received.Add(1) == int64(turn*r.N) {
					allHaveIt <- struct{}{}
				}
			}
		})
	}

	turn := 0
	tally, err := Drive(ctx, r, func(ctx context.Context) error {
		turn++
		if err := s.Set(ctx, key, r.Keys.Value(turn)); err != nil {
			return err
		}
		select {
		case <-allHaveIt:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	stop()
	return Result{Tally: tally}, errors.Join(group.Wait(), err)
}
