package lock

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// A Set is several locks that are held together. It is safe for concurrent use.
type Set struct {
	paths  []string // sorted
	grants []*Grant

	ctx    context.Context
	cancel context.CancelCauseFunc
	watch  sync.Once
}

// All takes the lock at each path, in its mode, [Read] or [Write]. The paths may be
// in different shards. If it fails, as [Mutex.Lock] can, it keeps none of them.
//
// Callers cannot deadlock with one another, because all take their locks in order
// of path. That holds so long as they have no other lock while they wait.
func All(ctx context.Context, s *session.Session, locks map[string]Mode) (*Set, error) {
	set := &Set{paths: slices.Sorted(maps.Keys(locks))}
	for _, path := range set.paths {
		if err := tree.ValidatePath(path); err != nil {
			return nil, err
		} else if mode := locks[path]; mode != Read && mode != Write {
			return nil, fmt.Errorf("lock: the mode of %s must be Read or Write, not %v", path, mode)
		}
	}
	set.ctx, set.cancel = context.WithCancelCause(s.Context())
	if err := set.acquire(ctx, s, locks); err != nil {
		_ = set.Unlock(ctx)
		return nil, err
	}
	return set, nil
}

func (set *Set) acquire(ctx context.Context, s *session.Session, locks map[string]Mode) error {
	for _, path := range set.paths {
		grant, err := queue{s, path}.acquire(ctx, kind{mode: locks[path]}, nil)
		if err != nil {
			return err
		}
		set.grants = append(set.grants, grant)
	}
	view := s.Store().View()
	for _, grant := range set.grants {
		if !grant.entry.in(view) { // lost while a later one was awaited
			return blame(s, grant.entry.errLost())
		}
	}
	return context.Cause(s.Context())
}

// Context returns a context that ends, with the same cause, once that of any of
// the grants does.
func (set *Set) Context() context.Context {
	set.watch.Do(func() {
		for _, grant := range set.grants {
			ctx := grant.Context()
			passOn := func() { set.cancel(context.Cause(ctx)) }
			if ctx.Err() != nil {
				passOn()
				return
			}
			context.AfterFunc(ctx, passOn)
		}
	})
	return set.ctx
}

// Grant returns the grant of one path, for its token or guard, or nil if the path
// is not in the set. Release it only through [Set.Unlock].
func (set *Set) Grant(path string) *Grant {
	if i, ok := slices.BinarySearch(set.paths, path); ok {
		return set.grants[i]
	}
	return nil
}

// Guards returns the guards of all the grants, for a transaction in their shard.
func (set *Set) Guards() []tree.Op {
	guards := make([]tree.Op, len(set.grants))
	for i, grant := range set.grants {
		guards[i] = grant.Guard()
	}
	return guards
}

// Unlock ends the set's context, and releases all its locks at once. It joins
// the errors that [Grant.Unlock] has for them.
func (set *Set) Unlock(ctx context.Context) error {
	ctx = outliving(ctx, func() {
		set.cancel(ErrReleased)
		for _, grant := range set.grants {
			grant.startEnding(grant.release, false)
		}
	})
	errs := make([]error, len(set.grants))
	for i, grant := range set.grants {
		errs[i] = grant.outcome(ctx)
	}
	return errors.Join(errs...)
}
