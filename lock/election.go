package lock

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// An Election is a [Mutex] whose holder publishes a value, such as its address.
// It is safe for concurrent use. To campaign through lost sessions, see [Lead].
type Election struct{ queue queue }

// NewElection returns the election at path.
func NewElection(s *session.Session, path string) *Election { return &Election{queue{s, path}} }

// Campaign waits to become the leader, and fails as [Mutex.Lock] does. To resign,
// call [Grant.Unlock]. To publish another value, set the node at [Grant.Path],
// under [Grant.Guard].
func (e *Election) Campaign(ctx context.Context, value []byte) (*Grant, error) {
	return e.queue.acquire(ctx, writer, bytes.Clone(value))
}

// Leader returns the leader's entry, or fails with [ErrNoLeader]. Its Data is the
// leader's value, and its Created the leader's token. It is linearizable.
func (e *Election) Leader(ctx context.Context) (tree.Node, error) {
	if err := e.queue.catchUp(ctx); err != nil {
		return tree.Node{}, err
	}
	leader, _ := front(e.queue.session.Store().View(), e.queue.path)
	if leader.Path == "" {
		return tree.Node{}, fmt.Errorf("%w: %s", ErrNoLeader, e.queue.path)
	}
	return leader, nil
}

// Follow yields the leader's entry, at once and whenever the leader or its value
// changes; a slow loop skips to the latest. While there is no leader the node's
// Path is empty. When ctx or the session ends, Follow yields that error and ends.
func (e *Election) Follow(ctx context.Context) iter.Seq2[tree.Node, error] {
	return func(yield func(tree.Node, error) bool) {
		q := e.queue
		var told *tree.Node
		wanted := true
		err := q.catchUp(ctx)
		if err == nil {
			err = await(ctx, q.session, nodeID{}, func(view tree.View) (cue, error) {
				leader, _ := front(view, q.path)
				if told == nil || idOf(*told) != idOf(leader) || told.Version != leader.Version {
					if told, wanted = &leader, yield(leader, nil); !wanted {
						return cue{}, nil
					}
				}
				if leader.Path == "" {
					return changeOf(q.path, watch.Children), nil
				}
				return changeOf(leader.Path, watch.Node), nil
			})
		}
		if wanted {
			yield(tree.Node{}, err)
		}
	}
}
