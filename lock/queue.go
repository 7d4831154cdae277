package lock

import (
	"cmp"
	"context"
	"fmt"

	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A queue is one session's way into the queue at a path. Every recipe has one.
type queue struct {
	session *session.Session
	path    string
}

// check says why the queue cannot be used, if so.
func (q queue) check(ctx context.Context) error {
	return cmp.Or(tree.ValidatePath(q.path), context.Cause(q.session.Context()), ctx.Err())
}

// catchUp brings the view up to date, for a recipe that begins with no write.
func (q queue) catchUp(ctx context.Context) error {
	if err := q.check(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.session.Context(), cancel)()
	return blame(q.session, q.session.Store().Sync(ctx))
}

// join adds an entry, in one transaction with ops, and returns its node and theirs.
func (q queue) join(ctx context.Context, k kind, data []byte, ops ...tree.Op) ([]tree.Node, error) {
	s := q.session
	if err := q.check(ctx); err != nil {
		return nil, err
	}
	prefix := child(q.path, s.Member()+"-"+k.String()+"-")
	create := tree.Create(prefix, data, tree.Ephemeral(s.ID()), tree.Sequential(), tree.ContainerParents())
	ops = append([]tree.Op{create}, ops...)
	return attempt(ctx, s,
		func() ([]tree.Node, error) { return commit(s, ops...) },
		func(nodes []tree.Node) { _, _ = remove(s, idOf(nodes[0])) })
}

// acquire joins the queue and waits to be admitted.
func (q queue) acquire(ctx context.Context, k kind, data []byte) (*Grant, error) {
	return q.contend(ctx, k, data, (*contender).wait)
}

// try joins the queue and stays only if it is admitted at once. Joining is what
// brings the view up to date, so a release elsewhere is never overlooked.
func (q queue) try(ctx context.Context, k kind) (*Grant, error) {
	return q.contend(ctx, k, nil, (*contender).refuseToWait)
}

func (q queue) contend(ctx context.Context, k kind, data []byte, look func(*contender, tree.View) (cue, error)) (*Grant, error) {
	nodes, err := q.join(ctx, k, data)
	if err != nil {
		return nil, err
	}
	c := &contender{queue: q, kind: k, joined: nodes[0].Created, number: nodes[0].Number, horizon: nodes[0].Number}
	grant := newGrant(q.session, idOf(nodes[0]), c)
	err = await(ctx, q.session, grant.entry, func(view tree.View) (cue, error) { return look(c, view) })
	c.stopWaiting()
	// What the party knew may have come from a later view than the contender's.
	if err == nil && c.party != nil && !grant.entry.in(q.session.Store().View()) {
		err = blame(q.session, grant.entry.errLost())
	}
	return grant.keepUnless(ctx, err)
}

// A contender is an entry of this process's, and what it knows of those ahead.
type contender struct {
	queue
	kind    kind
	joined  tree.Revision
	number  uint64
	horizon uint64        // no entry from this number up to its own conflicts with it
	party   *party        // nil until it is needed
	bell    chan struct{} // rung when it has become the first of its party to wait
	looks   int           // how often it has looked at the queue: the measure of a herd
}

func (c *contender) refuseToWait(view tree.View) (cue, error) {
	obstacle, err := c.obstacle(view)
	if obstacle != (cue{}) {
		return cue{}, fmt.Errorf("%w: %s", ErrHeld, c.path)
	}
	return cue{}, err
}

func (c *contender) wait(view tree.View) (cue, error) {
	obstacle, err := c.obstacle(view)
	if obstacle.scope != watch.Children {
		return obstacle, err
	}
	// Any holder may free the next permit, so there is no one entry to watch. To
	// spare a herd, only the first of a party's waiters watches them all.
	if c.bell == nil {
		c.bell = make(chan struct{}, 1)
		c.ownParty().enlist(c)
	}
	if !c.party.isFirst(c) {
		return cue{bell: c.bell}, nil
	}
	return obstacle, nil
}

func (c *contender) stopWaiting() {
	if c.bell != nil {
		c.party.withdraw(c)
	}
}

// obstacle returns what keeps the contender out, or the zero cue.
func (c *contender) obstacle(view tree.View) (cue, error) {
	c.looks++
	if c.kind.mode == Permit {
		if err := c.agree(view, c.kind); err != nil {
			return cue{}, err
		}
		if !c.hasRoom(view) {
			return cue{subject: subject{path: c.path, scope: watch.Children, deletions: true}}, nil
		}
	}
	rival, found := c.lastRival(view)
	if !found && c.kind != reader {
		rival, found = downgraded(view, c.path)
	}
	if found {
		return changeOf(rival.Path, watch.Node), nil
	}
	return cue{}, nil
}

// agree lets the front of the queue decide its kind. An entry further back that
// differs is about to fail in this way, and is merely waited for.
func (q queue) agree(view tree.View, k kind) error {
	if node, theirs := front(view, q.path); theirs != k {
		return fmt.Errorf("%w: size %d was asked for, but %s is there first with size %d", ErrMismatch, k.size, node.Path, max(theirs.size, 1))
	}
	return nil
}

// hasRoom reports whether fewer entries are ahead than the semaphore has permits.
func (c *contender) hasRoom(view tree.View) bool {
	parent, _ := view.Get(c.path)
	return parent.NumChildren <= c.kind.size || c.ownParty().hasRoom(c)
}

// lastRival returns the nearest numbered entry ahead that cannot hold together
// with the contender.
func (c *contender) lastRival(view tree.View) (tree.Node, bool) {
	node, k, found := c.before(view, c.horizon)
	if found && k == c.kind && k != writer {
		c.horizon = c.ownParty().skipRun(view, c, node)
		node, _, found = c.before(view, c.horizon)
	}
	return node, found
}

// before returns the last entry with a lower number.
func (q queue) before(view tree.View, number uint64) (tree.Node, kind, bool) {
	if number > 0 {
		for _, node := range view.Descend(q.path, number-1) {
			if k, ok := kindOf(node); ok {
				return node, k, true
			}
		}
	}
	return tree.Node{}, kind{}, false
}

func (c *contender) ownParty() *party {
	if c.party == nil {
		c.party = partyOf(partyKey{c.session.Store(), c.path, c.kind})
	}
	return c.party
}
