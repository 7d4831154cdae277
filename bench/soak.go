package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/bench/internal/load"
)

// soak keeps three members under a mixed load, and samples them after each tenth
// of it. The keys stay the same, so memory and disk should level off.
func soak(ctx context.Context, b *bench) error {
	const samples = 10
	b.table.columns = []string{"Writes", "Memory of a member", "Disk of a member"}
	_, err := b.measureAfresh(ctx, paddock, 3, "soak", func(ctx context.Context, c *cluster) ([]load.Figure, error) {
		if err := c.fill(ctx, usualKeys); err != nil {
			return nil, err
		}
		step := b.duration / samples
		for i := range time.Duration(samples) {
			// With its lead-in, a load takes five quarters of its duration.
			tally, err := share(ctx, c.members, load.Request{Job: "mix", Keys: usualKeys, Path: c.newPath(), Duration: step * 4 / 5})
			usage, errUsage := c.usage()
			if err := errors.Join(err, errUsage); err != nil {
				return nil, err
			}
			name := fmt.Sprint("After ", (i+1)*step)
			for column, figure := range []load.Figure{
				tally.Rate(name),
				{Name: name, Unit: load.Bytes, Value: usage.resident},
				{Name: name, Unit: load.Bytes, Value: c.diskUse()},
			} {
				b.record("soak", b.table.columns[column], []load.Figure{figure}, nil)
			}
		}
		return nil, nil
	})
	return err
}
