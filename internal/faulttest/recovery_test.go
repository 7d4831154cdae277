package faulttest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// eventually ends the trial unless the healed cluster comes to pass a check.
func (tr *trial) eventually(p promise, check func() error) {
	ctx, cancel := patiently()
	defer cancel()
	for pause := (backoff.Backoff{First: 5 * time.Millisecond, Limit: 100 * time.Millisecond}); ; {
		err := check()
		if err == nil {
			return
		}
		if !pause.Wait(ctx, nil) {
			tr.violated(p, "%v", err)
			tr.giveUp()
		}
	}
}

func (tr *trial) giveUp() {
	for _, e := range tr.cluster.Engines() {
		tr.t.Logf("%+v", e.Status())
	}
	tr.t.FailNow()
}

// onEach runs a check on every member in turn.
func (tr *trial) onEach(check func(*engine.Engine) error) error {
	for i, e := range tr.cluster.Engines() {
		if err := check(e); err != nil {
			return fmt.Errorf("%s: %w", tr.cluster.Name(i), err)
		}
	}
	return nil
}

// awaitWholeCluster waits until every member serves, those that were removed have
// joined again, and no change of membership is under way or can still arrive.
func (n *nemesis) awaitWholeCluster() {
	n.eventually(recovers, func() error {
		if n.checkStops(); n.t.Failed() {
			n.giveUp()
		}
		n.revive()
		ctx, cancel := context.WithTimeout(n.t.Context(), 5*time.Second)
		defer cancel()
		settled := func(e *engine.Engine) error { return errors.Join(e.Sync(ctx), n.checkMembers(e.Status())) }
		// A member's commands are applied in order, so this follows any that it left.
		flushed := func(e *engine.Engine) error { _, err := e.Put(ctx, "/healed", nil); return err }
		for _, check := range []func(*engine.Engine) error{settled, flushed, settled} {
			if err := n.onEach(check); err != nil {
				return err
			}
		}
		return nil
	})
}

func (n *nemesis) checkMembers(status engine.Status) error {
	unsettled := slices.ContainsFunc(status.Members, func(m engine.Member) bool {
		_, founder := n.cluster.Config(0).Peers[m.Name]
		return m.Promoting || m.Leaving || founder && m.Observer
	})
	if !status.Ready || unsettled || len(status.Members) != len(n.members) {
		return fmt.Errorf("the membership has not settled: %s %+v", status.Problem, status.Members)
	}
	return nil
}

// resumeWork has every member mount every area, and write there under its lock.
// That also flushes out the writes whose outcome was unknown.
func (tr *trial) resumeWork() {
	ctx, cancel := patiently()
	defer cancel()
	err := tr.onEach(func(e *engine.Engine) error {
		s, err := e.NewSession(ctx, session.TTL(time.Hour))
		if err != nil {
			return err
		}
		for _, a := range tr.areas {
			if err := tr.newCaller(e, s.Member()).workIn(ctx, a, s); err != nil {
				return fmt.Errorf("in %s: %w", a.root, err)
			}
		}
		return s.Close(ctx)
	})
	if err != nil {
		tr.violated(recovers, "work does not resume: %v", err)
		tr.giveUp()
	}
}

func (c *caller) workIn(ctx context.Context, a *area, s *session.Session) error {
	if err := a.mount(ctx, c.engine); err != nil {
		return fmt.Errorf("mounting: %w", err)
	}
	grant, err := lock.NewMutex(s, a.lock()).Lock(ctx)
	if err != nil {
		queue, _ := c.engine.View().Children(a.lock())
		return fmt.Errorf("locking behind %v: %w", queue, err)
	}
	w := &call{area: a, sets: []int{0, 1}, guard: c.hold(&holding{path: a.lock(), member: c.member, grant: grant})}
	c.write(ctx, w)
	return errors.Join(w.err, grant.Unlock(ctx))
}

func (tr *trial) checkLeftovers() {
	tr.eventually(ephemeral, func() error { return tr.onEach(tr.checkOwners) })
	tr.eventually(recovers, func() error { return tr.onEach(checkMounts) })
	tr.eventually(identical, func() error {
		first := tr.cluster.Engine(0)
		return tr.onEach(func(e *engine.Engine) error { return checkIdentical(first, e) })
	})
}

// checkOwners wants the live sessions with all their nodes, and no other session,
// ephemeral or entry in a lock's queue.
func (tr *trial) checkOwners(e *engine.Engine) error {
	view, live := e.View(), map[tree.SessionID]bool{}
	for _, t := range tr.sessions.all() {
		live[t.session.ID()] = t.live()
		for _, path := range t.nodes {
			if exists, _ := view.Exists(path); !exists && t.live() {
				return fmt.Errorf("%s is gone, though its session is live", path)
			}
		}
	}
	for _, s := range e.Sessions() {
		if !live[s.ID] {
			return fmt.Errorf("nobody holds session %+v", s)
		}
	}
	for node := range view.Walk("/") {
		if node.Owner != 0 && (node.Sequential || !live[node.Owner]) {
			return fmt.Errorf("%s of session %d is orphaned", node.Path, node.Owner)
		}
	}
	return nil
}

// checkMounts finds a mount or an unmount that was left half done.
func checkMounts(e *engine.Engine) error {
	points, shards := []string{"/"}, []string{}
	for node := range e.View().Walk("/") {
		if node.MountPoint && node.Path != "/" {
			points = append(points, node.Path)
		}
	}
	for _, s := range e.Status().Shards {
		shards = append(shards, s.Path)
	}
	slices.Sort(points)
	if slices.Sort(shards); !slices.Equal(points, shards) {
		return fmt.Errorf("the mount points are %v, but the shards %v", points, shards)
	}
	return nil
}

func checkIdentical(first, other *engine.Engine) error {
	want, got := first.View(), other.View()
	count := 0
	for node := range got.Walk("/") {
		if twin, _ := want.Get(node.Path); !reflect.DeepEqual(node, twin) || got.Revision(node.Path) != want.Revision(node.Path) {
			return fmt.Errorf("it has %+v at revision %d, and the first member %+v at %d", node, got.Revision(node.Path), twin, want.Revision(node.Path))
		}
		count++
	}
	if all := len(slices.Collect(want.Walk("/"))); count != all {
		return fmt.Errorf("it has %d nodes, and the first member %d", count, all)
	}
	if !slices.Equal(first.Sessions(), other.Sessions()) {
		return fmt.Errorf("it has sessions %v, and the first member %v", other.Sessions(), first.Sessions())
	}
	return nil
}
