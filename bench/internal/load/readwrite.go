package load

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// Write has each caller set keys at random. No two callers share a key, so each
// can check afterwards that its last write is there.
func Write(ctx context.Context, s System, r Request) (Result, error) {
	names, callers := r.Keys.Names(), r.callers()
	last, ops := make([]Entry, len(callers)), make([]Op, len(callers))
	for c, caller := range callers {
		owned := (len(names) - caller + r.Callers - 1) / r.Callers
		value := make([]byte, r.Keys.Size)
		ops[c] = func(ctx context.Context) error {
			i := caller + rand.IntN(owned)*r.Callers
			last[c] = Entry{names[i], stamp(value, i)}
			return s.Set(ctx, names[i], value)
		}
	}
	tally, err := Drive(ctx, r, ops...)
	if err != nil {
		return Result{}, err
	}
	return Result{Tally: tally}, Each(ctx, len(last), len(last), func(ctx context.Context, c int) error {
		got, err := s.Get(ctx, last[c].Key)
		if err == nil && !bytes.Equal(got, last[c].Value) {
			return fmt.Errorf("%s does not hold its last write", last[c].Key)
		}
		return err
	})
}

// Read has each caller read keys at random, linearizably.
func Read(ctx context.Context, s System, r Request) (Result, error) {
	return read(ctx, r, 1, s.Get)
}

func localRead(ctx context.Context, s System, r Request) (Result, error) {
	return read(ctx, r, 32, s.LocalGet)
}

func read(ctx context.Context, r Request, stride int, get func(context.Context, string) ([]byte, error)) (Result, error) {
	names := r.Keys.Names()
	var ops []Op
	for range r.callers() {
		ops = append(ops, func(ctx context.Context) error {
			i := rand.IntN(len(names))
			value, err := get(ctx, names[i])
			if err != nil {
				return err
			}
			return r.Keys.Check(i, value)
		})
	}
	tally, err := drive(ctx, r, stride, ops)
	return Result{Tally: tally}, err
}

// firstWrite reports the time from r.From until a write succeeds. It starts a new
// one every 10 ms and leaves the earlier ones running, so that the figure owes
// nothing to a client's time-out for a write that went to the dead leader. Here
// alone, errors are expected.
func firstWrite(ctx context.Context, s System, r Request) (Result, error) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var first sync.Once
	var took time.Duration
	for ctx.Err() == nil {
		attempts.Go(func() {
			if s.Set(ctx, r.Keys.Name(0), r.Keys.Value(0)) == nil {
				first.Do(func() { took = time.Since(r.From) })
				cancel()
			}
		})
		Sleep(ctx, 10*time.Millisecond)
	}
	return Result{Figures: []Figure{Took("", took)}}, nil
}
