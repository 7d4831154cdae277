package lock

import (
	"context"
	"errors"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A DoubleBarrier has a group start a round of work together, and end it together.
// When all have left, it is ready for another round. It is safe for concurrent use.
type DoubleBarrier struct {
	// A round is a container of the participants' entries. Setting its data starts
	// it, and it vanishes with the last of them, so each watches just that node.
	round queue
	path  string
	kind  kind
}

// NewDoubleBarrier returns the double barrier at path, for n participants. All in
// a round must agree on n.
func NewDoubleBarrier(s *session.Session, path string, n int) *DoubleBarrier {
	return &DoubleBarrier{queue{s, child(path, "round")}, path, kind{arrival, n}}
}

// Enter waits until n participants are present at once. One that comes while the
// round is running joins it. Enter fails as [Semaphore.Acquire] does.
func (b *DoubleBarrier) Enter(ctx context.Context) (*Participant, error) {
	q := b.round
	if err := checkSize(b.path, b.kind); err != nil {
		return nil, err
	}
	nodes, err := q.join(ctx, b.kind, nil, tree.Check(q.path, tree.AnyVersion))
	if err != nil {
		return nil, err
	}
	place, round := newGrant(q.session, idOf(nodes[0]), nil), nodes[1]
	err = await(ctx, q.session, place.entry, func(view tree.View) (cue, error) { return cue{}, q.agree(view, b.kind) })
	if err == nil && round.Version == 0 && round.NumChildren >= b.kind.size {
		err = b.start(ctx, place)
	}
	if err == nil {
		err = await(ctx, q.session, place.entry, b.untilStarted)
	}
	if _, err := place.keepUnless(ctx, err); err != nil {
		return nil, err
	}
	return &Participant{place, idOf(round)}, nil
}

func (b *DoubleBarrier) start(ctx context.Context, place *Grant) error {
	s := b.round.session
	_, err := attempt(ctx, s,
		func() ([]tree.Node, error) { return commit(s, place.Guard(), tree.Set(b.round.path, nil, 0)) },
		func([]tree.Node) {})
	if errors.Is(err, tree.ErrBadVersion) || errors.Is(err, tree.ErrFenced) {
		return nil // another has started it, or the wait is about to report the loss
	}
	return err
}

func (b *DoubleBarrier) untilStarted(view tree.View) (cue, error) {
	round, err := view.Get(b.round.path)
	if err != nil || round.Version > 0 {
		return cue{}, err
	}
	return changeOf(round.Path, watch.Node), nil
}

// A Participant is one that has entered a [DoubleBarrier].
type Participant struct {
	place *Grant
	round nodeID
}

// Context returns a context that ends when the participant leaves, or the others
// may have stopped waiting for it. See [Grant.Context].
func (p *Participant) Context() context.Context { return p.place.Context() }

// Leave waits until every participant has left, or has lost its session. The
// caller has left even if ctx ends first.
func (p *Participant) Leave(ctx context.Context) error {
	ctx = outliving(ctx, func() { p.place.startEnding(p.place.release, false) })
	if err := p.place.outcome(ctx); err != nil {
		return err
	}
	return awaitDeletion(ctx, p.place.session, p.round)
}
