package opstest

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// A legacy is what the old cluster gave out last, and its successor must outdo.
type legacy struct {
	held   tenant
	grants map[string]*lock.Grant // by path
}

func leaveLegacy(t *testing.T, eng *engine.Engine) legacy {
	t.Helper()
	l := legacy{held: newTenant(t, eng), grants: map[string]*lock.Grant{}}
	for _, path := range []string{"/lock", mount + "/lock"} {
		l.grants[path] = testkit.Must(lock.NewMutex(l.held.Session, path).Lock(testkit.Context(t)))(t)
	}
	return l
}

func (l legacy) checkOutdone(t *testing.T, eng *engine.Engine) {
	t.Helper()
	ctx := testkit.Context(t)
	sess := testkit.Must(eng.NewSession(ctx))(t)
	if live := eng.Sessions(); len(live) != 1 || sess.ID() <= l.held.ID() {
		t.Fatalf("after session %d, there are %+v", l.held.ID(), live)
	}
	for path, old := range l.grants {
		_, err := eng.Multi(ctx, old.Guard())
		testkit.Is(t, err, tree.ErrFenced)
		grant := testkit.Must(lock.NewMutex(sess, path).Lock(ctx))(t)
		if grant.Token() <= old.Token() {
			t.Errorf("%s: token %d follows %d", path, grant.Token(), old.Token())
		}
		_, err = eng.Watch(ctx, path, watch.Children, watch.After(tree.Revision(old.Token())))
		testkit.Is(t, err, watch.ErrHistoryGone)
	}
	testkit.OK(t, sess.Close(ctx))
}

func wipeAll(c *enginetest.Cluster) {
	for i := range c.Len() {
		c.Wipe(i)
	}
}

func restartAll(c *enginetest.Cluster) {
	for i := range c.Len() {
		c.Restart(i)
	}
}

func TestRestoredClusterOutdoesAllThatTheOldOneGaveOut(t *testing.T) {
	t.Parallel()
	for _, members := range [][]int{{0}, {2}, {0, 1, 2}} {
		t.Run(fmt.Sprint("on ", members), func(t *testing.T) {
			t.Parallel()
			c, j := newCluster(t, 3)
			c.AddObserver()
			inBackup := newTenant(t, c.Engine(0))
			backup, saved := backupOf(t, c.Engine(1)), j.frozen()
			j.fill(t, c.Engine(0), 20)
			last := leaveLegacy(t, c.Engine(0))

			wipeAll(c)
			for _, i := range members {
				testkit.OK(t, engine.Restore(c.Config(i), bytes.NewReader(backup)))
			}
			restartAll(c)
			saved.check(t, c.Engines()...)
			last.checkOutdone(t, c.Engine(1))
			inBackup.awaitGone(t, c.Engine(1))
			awaitMembers(t, c.Engine(0), "m0", "m1", "m2", "m3?")
			c.Crash(members[0])
			saved.highest = j.highest
			saved.resume(t, c.Engine(1))
			saved.check(t, c.Restart(members[0]))
		})
	}
}

func TestMembersRestoredFromDifferentBackupsSaySo(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 2)
	first := backupOf(t, c.Engine(0))
	j.fill(t, c.Engine(0), 2)
	second := backupOf(t, c.Engine(0))
	c.Wipe(0)
	testkit.OK(t, engine.Restore(c.Config(0), bytes.NewReader(first)))
	awaitProblem(t, c.Restart(0), "m1 still holds another cluster's data")
	wipeAll(c)
	for i, backup := range [][]byte{first, second} {
		testkit.OK(t, engine.Restore(c.Config(i), bytes.NewReader(backup)))
	}
	restartAll(c)
	for _, eng := range c.Engines() {
		awaitProblem(t, eng, "restored from different data")
	}
}

// The survivor loses power, so that its stored state lags far behind its log.
func TestRecoverKeepsTheTailOfTheSurvivorsLog(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]enginetest.Option{"never trimmed": nil, "trimmed": {enginetest.CompactEvery(smallLog)}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, j := newCluster(t, 3, opts...)
			moveLeader(t, c.Engine(0), "m0")
			c.Crash(2) // the survivor is in every quorum, if not yet told of the last commit
			last := leaveLegacy(t, c.Engine(0))
			j.fill(t, c.Engine(0), 100)
			testkit.OK(t, c.Engine(0).Mount(testkit.Context(t), "/newest"))
			testkit.Must(c.Engine(0).Put(testkit.Context(t), "/newest/kept", nil))(t)
			c.Crash(0, 1)
			c.Wipe(0)
			c.Wipe(2)

			testkit.OK(t, engine.Recover(c.Config(1)))
			restartAll(c)
			j.resume(t, c.Engines()...)
			testkit.Must(c.Engine(0).Get(testkit.Context(t), "/newest/kept"))(t)
			last.checkOutdone(t, c.Engine(2))
			last.held.awaitGone(t, c.Engine(2))
			awaitMembers(t, c.Engine(0), "m0", "m1", "m2")
		})
	}
}

func TestRecoverFromAnObserverAsALoneMember(t *testing.T) {
	t.Parallel()
	c, j := newCluster(t, 1)
	observer := c.AddObserver()
	j.resume(t, c.Engines()...)
	c.Crash(0, observer)
	config := c.Config(observer)
	if engine.Recover(config) == nil {
		t.Fatal("a member that is not in its own Peers was made a founder")
	}
	config.Peers, config.Addr, config.Listen = nil, "", ""
	misnamed := config
	misnamed.Name = "other"
	testkit.Is(t, engine.Recover(misnamed), engine.ErrWrongDirectory)
	testkit.Is(t, engine.Recover(engine.Config{Dir: t.TempDir()}), engine.ErrWrongDirectory)
	testkit.OK(t, engine.Recover(config))
	j.resume(t, open(t, config))
}

// The old members have the secret, and find the new cluster at the old addresses.
func TestOldMembersCannotDisturbARecoveredCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	j := s.found()
	olds := []engine.Config{s.observer("o"), movedTo(s.configs[1], testkit.FreeAddr(t)), movedTo(s.configs[2], testkit.FreeAddr(t))}
	observer := open(t, olds[0])
	j.resume(t, observer, s.engines[0])
	testkit.OK(t, observer.Close())
	s.stop(0)
	testkit.Must(s.engines[1].Put(testkit.Context(t), "/never-received", nil))(t)
	s.stopAll()

	testkit.OK(t, engine.Recover(s.configs[0]))
	s.configs[1].Dir, s.configs[2].Dir = t.TempDir(), t.TempDir()
	s.startAll()
	awaitMembers(t, s.engines[0], "a", "b", "c")
	held := newTenant(t, s.engines[1])
	for _, old := range olds {
		testkit.Is(t, refusal(t, old), engine.ErrWrongDirectory)
	}
	j.resume(t, s.engines...)
	held.checkAlive(t, s.engines[0])
	awaitMembers(t, s.engines[0], "a", "b", "c")
	_, err := s.engines[2].Get(testkit.Context(t), "/never-received")
	testkit.Is(t, err, tree.ErrNoNode)
}
