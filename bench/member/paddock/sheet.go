package main

import (
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/bench/internal/load"
)

// A sheet collects the figures of a job's steps. After a step fails, the rest do
// nothing.
type sheet struct {
	figures []load.Figure
	err     error
}

func (s *sheet) result() (load.Result, error) { return load.Result{Figures: s.figures}, s.err }

// do runs a step that has no figure.
func (s *sheet) do(name string, step func() error) {
	if s.err != nil {
		return
	}
	if err := step(); err != nil {
		s.err = fmt.Errorf("%s: %w", name, err)
	}
}

// once times a step.
func (s *sheet) once(name string, step func() error) {
	began := time.Now()
	s.do(name, step)
	s.figures = append(s.figures, load.Took(name, time.Since(began)))
}

// each does a step n times from 256 goroutines, and notes the rate.
func (s *sheet) each(ctx context.Context, name string, n int, step func(context.Context, int) error) {
	s.do(name, func() error {
		tally, began := load.NewTally(), time.Now()
		err := load.Each(ctx, n, 256, func(ctx context.Context, i int) error {
			began := time.Now()
			defer func() { tally.Observe(time.Since(began)) }()
			return step(ctx, i)
		})
		tally.Ops, tally.Elapsed = n, time.Since(began)
		s.figures = append(s.figures, tally.Rate(name))
		return err
	})
}

// repeat has one caller repeat a step for r.Duration, and notes the latency.
func (s *sheet) repeat(ctx context.Context, r load.Request, name string, step load.Op) {
	s.do(name, func() error {
		tally, err := load.Drive(ctx, r, step)
		s.figures = append(s.figures, tally.Median(name))
		return err
	})
}

func wantCount(got, want int) error {
	if got != want {
		return fmt.Errorf("counted %d, want %d", got, want)
	}
	return nil
}
