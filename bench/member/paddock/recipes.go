package main

import (
	"context"
	"errors"

	"github.com/paddock/paddock/bench/internal/load"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/presence"
	"github.com/paddock/paddock/session"
)

// andThen makes one turn of getting something and giving it up.
func andThen[T any](get func(context.Context) (T, error), giveUp func(T, context.Context) error) load.Op {
	return func(ctx context.Context) error {
		got, err := get(ctx)
		if err != nil {
			return err
		}
		return giveUp(got, ctx)
	}
}

func lockCalls(sess *session.Session) []call {
	unlock := (*lock.Grant).Unlock
	mutex, rw := lock.NewMutex(sess, "/locks/mutex"), lock.NewRWMutex(sess, "/locks/rw")
	return []call{
		{"Lock, Unlock", andThen(mutex.Lock, unlock)},
		{"TryLock, Unlock", andThen(mutex.TryLock, unlock)},
		{"RLock, Unlock", andThen(rw.RLock, unlock)},
		{"Lock, Downgrade, Unlock", andThen(rw.Lock, func(grant *lock.Grant, ctx context.Context) error {
			return andThen(grant.Downgrade, unlock)(ctx)
		})},
		{"lock.All of 3, Unlock", andThen(func(ctx context.Context) (*lock.Set, error) {
			return lock.All(ctx, sess, map[string]lock.Mode{"/locks/a": lock.Write, "/locks/b": lock.Write, "/locks/c": lock.Read})
		}, (*lock.Set).Unlock)},
		{"Semaphore Acquire, Unlock", andThen(lock.NewSemaphore(sess, "/locks/semaphore", 3).Acquire, unlock)},
		{"Campaign, Unlock", andThen(func(ctx context.Context) (*lock.Grant, error) {
			return lock.NewElection(sess, "/locks/election").Campaign(ctx, []byte("me"))
		}, unlock)},
	}
}

func recipeCalls(sess *session.Session) []call {
	barrier, queue := lock.NewBarrier(sess, "/barrier"), lock.NewWorkQueue(sess, "/tasks")
	return []call{
		{"Barrier Raise, Lower, Wait", func(ctx context.Context) error {
			return errors.Join(barrier.Raise(ctx), barrier.Lower(ctx), barrier.Wait(ctx))
		}},
		{"DoubleBarrier Enter, Leave", andThen(lock.NewDoubleBarrier(sess, "/double", 1).Enter, (*lock.Participant).Leave)},
		{"WorkQueue Put, Take, Complete", func(ctx context.Context) error {
			if err := queue.Put(ctx, []byte("task")); err != nil {
				return err
			}
			task, err := queue.Take(ctx)
			if err != nil {
				return err
			}
			return task.Complete(ctx)
		}},
	}
}

func presenceCalls(s *system, keeper *presence.Keeper) []call {
	group := presence.Group[int]("/group")
	return []call{
		{"Announce, Close", andThen(func(ctx context.Context) (*presence.Node, error) {
			return keeper.Announce(ctx, "/present", nil)
		}, (*presence.Node).Close)},
		{"Group Join, List, Close", func(ctx context.Context) error {
			membership, err := group.Join(ctx, keeper, "me", 1)
			if err != nil {
				return err
			}
			return errors.Join(errOf(group.List(ctx, s.eng)), membership.Close(ctx))
		}},
	}
}
