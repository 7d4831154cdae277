package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/bench/internal/load"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// manySessions opens r.N sessions, writes beside them, and closes them.
func manySessions(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	sessions := make([]*session.Session, r.N)
	var sheet sheet
	sheet.each(ctx, "NewSession", r.N, func(ctx context.Context, i int) (err error) {
		sessions[i], err = s.eng.NewSession(ctx)
		return err
	})
	sheet.repeat(ctx, r, "a write beside them", func(ctx context.Context) error { return s.Mkdir(ctx, "/beside") })
	sheet.once("Sessions", func() error { return wantCount(len(s.eng.Sessions()), r.N) })
	sheet.each(ctx, "Close", r.N, func(ctx context.Context, i int) error {
		return errors.Join(context.Cause(sessions[i].Context()), sessions[i].Close(ctx))
	})
	return sheet.result()
}

// manyEphemerals closes a session that owns r.N nodes while another caller writes.
func manyEphemerals(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	const dir, batch = "/ephemerals", 1000
	sess, err := s.eng.NewSession(ctx)
	if err != nil {
		return load.Result{}, err
	}
	var sheet sheet
	sheet.do("mkdir", func() error { return s.Mkdir(ctx, dir) })
	sheet.do("create", func() error {
		return load.Each(ctx, (r.N+batch-1)/batch, 4, func(ctx context.Context, b int) error {
			var ops []tree.Op
			for i := b * batch; i < min((b+1)*batch, r.N); i++ {
				ops = append(ops, tree.Create(fmt.Sprint(dir, "/", i), r.Keys.Value(i), tree.Ephemeral(sess.ID())))
			}
			return errOf(s.eng.Multi(ctx, ops...))
		})
	})

	var over atomic.Bool
	var longest time.Duration
	var other errgroup.Group
	other.Go(func() error {
		for !over.Load() {
			began := time.Now()
			if err := s.Mkdir(ctx, "/beside"); err != nil {
				return err
			}
			longest = max(longest, time.Since(began))
		}
		return nil
	})
	sheet.once("Close", func() error { return errors.Join(context.Cause(sess.Context()), sess.Close(ctx)) })
	load.Sleep(ctx, r.Duration) // storing the deletions may pause others too
	over.Store(true)
	sheet.err = errors.Join(sheet.err, other.Wait())
	sheet.figures = append(sheet.figures, load.Took("another caller's longest write", longest))
	sheet.do("what is left", func() error { return wantCount(countNodes(s.eng.View(), dir), 1) })
	return sheet.result()
}

// manyWaiters queues r.N waiters behind a holder, and then lets each have a turn.
func manyWaiters(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	const path = "/locks/crowded"
	sess, err := s.eng.NewSession(ctx)
	if err != nil {
		return load.Result{}, err
	}
	mutex := lock.NewMutex(sess, path)
	first, err := mutex.Lock(ctx)
	if err != nil {
		return load.Result{}, err
	}
	var token atomic.Uint64
	var held atomic.Bool
	held.Store(true)
	waiters, waiting := errgroup.WithContext(ctx)
	var sheet sheet
	sheet.once("all join the queue", func() error {
		for range r.N {
			waiters.Go(func() error {
				grant, err := mutex.Lock(waiting)
				if err != nil {
					return err
				}
				if held.Swap(true) || token.Swap(grant.Token()) >= grant.Token() {
					return errors.New("the lock has two holders, or its token fell")
				}
				held.Store(false)
				return grant.Unlock(waiting)
			})
		}
		for load.Sleep(waiting, time.Millisecond) {
			if queue, err := s.eng.View().Get(path); err != nil || queue.NumChildren == r.N+1 {
				return err
			}
		}
		return context.Cause(waiting)
	})
	began := time.Now()
	held.Store(false)
	sheet.do("hand over", func() error { return errors.Join(first.Unlock(ctx), waiters.Wait()) })
	sheet.figures = append(sheet.figures, load.Rate("hand-overs", r.N, time.Since(began)))
	sheet.do("close", func() error { return sess.Close(ctx) })
	return sheet.result()
}
