package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

const (
	takeoverAfter = 5 * time.Second // how long a dead instance keeps its jobs
	keepRunsFor   = time.Hour
)

// A workFunc does a job for one due time, and should stop when ctx ends.
type workFunc func(ctx context.Context, due time.Time, token uint64) error

// A job keeps these nodes under /cron/<name>:
//
//	leader      the election for who runs it
//	next        the first due time that has no record
//	runs/<due>  who ran it, and what came of that
type job struct {
	name  string
	every time.Duration
	work  workFunc
}

func (j job) path(node string) string { return "/cron/" + j.name + "/" + node }

// schedule runs the job whenever this instance is elected to, until ctx ends.
func (j job) schedule(ctx context.Context, eng *engine.Engine) error {
	return lock.Lead(ctx, eng, j.path("leader"), nil, func(ctx context.Context, grant *lock.Grant) error {
		for ctx.Err() == nil {
			due, err := j.nextDue(ctx, eng, grant)
			if err != nil {
				return fmt.Errorf("schedule %s: %w", j.name, err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(time.Until(due)):
				if err := j.run(eng, grant, due); err != nil {
					return fmt.Errorf("run %s: %w", j.name, err)
				}
			}
		}
		return ctx.Err()
	}, session.TTL(takeoverAfter))
}

// nextDue reads where the schedule stands, and starts that of a new job.
func (j job) nextDue(ctx context.Context, eng *engine.Engine, grant *lock.Grant) (time.Time, error) {
	node, err := eng.Get(ctx, j.path("next"))
	if errors.Is(err, tree.ErrNoNode) {
		first := time.Now().Truncate(j.every).Add(j.every)
		_, err = eng.Multi(ctx, grant.Guard(), j.setNext(first))
		return first, err
	}
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339Nano, string(node.Data))
}

// run does the work and records it. Work that fails is recorded too, and not retried.
func (j job) run(eng *engine.Engine, grant *lock.Grant, due time.Time) error {
	// The grant outlasts a shutdown, so a deploy lets the run finish and repeats nothing.
	ctx := grant.Context()
	record := eng.Name() + ": done"
	if err := j.work(ctx, due, grant.Token()); err != nil {
		record = eng.Name() + ": " + err.Error()
	}
	// The guard refuses a former leader, even one that does not know it yet.
	_, err := eng.Multi(ctx, grant.Guard(),
		tree.Create(j.path("runs/"+stamp(due)), []byte(record), tree.Parents(), tree.TTL(keepRunsFor)),
		j.setNext(due.Add(j.every)),
	)
	return err
}

func (j job) setNext(due time.Time) tree.Op { return tree.Put(j.path("next"), []byte(stamp(due))) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
