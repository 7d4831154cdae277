package opstest

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/memdisk"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// mount is the shard that every test has beside the root.
const mount = "/jobs"

// smallLog is a log budget at which a member that falls behind needs a snapshot.
const smallLog = 4 << 10

func open(t testing.TB, config engine.Config) *engine.Engine {
	t.Helper()
	eng := testkit.Must(engine.Open(config))(t)
	t.Cleanup(func() { testkit.OK(t, eng.Close()) })
	return eng
}

// openMounted opens a lone member, and gives it the mount.
func openMounted(t testing.TB, config engine.Config) *engine.Engine {
	t.Helper()
	eng := open(t, config)
	testkit.OK(t, eng.Mount(testkit.Context(t), mount))
	return eng
}

// loneOn configures a lone member on a disk in memory.
func loneOn(disk *memdisk.Disk) engine.Config {
	return engine.Config{Dir: "/data", Sandbox: &sandbox.Sandbox{FS: disk}}
}

func diskOf(config engine.Config) *memdisk.Disk { return config.Sandbox.FS.(*memdisk.Disk) }

// newCluster returns voters in memory that have the mount and a few writes.
func newCluster(t *testing.T, voters int, opts ...enginetest.Option) (*enginetest.Cluster, *journal) {
	t.Helper()
	c := enginetest.NewCluster(t, voters, opts...)
	j := newJournal(t, c.Engine(0))
	c.AwaitReady()
	return c, j
}

// refusal returns why a member fails to open, or else why it stops by itself.
func refusal(t *testing.T, config engine.Config) error {
	t.Helper()
	eng, err := engine.Open(config)
	if err != nil {
		return err
	}
	defer eng.Close()
	return stopped(t, eng)
}

func stopped(t *testing.T, eng *engine.Engine) error {
	t.Helper()
	testkit.Receive(t, "the member to stop", eng.Done())
	return eng.Err()
}

// moment is how long a test watches for what must not happen.
const moment = 300 * time.Millisecond

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), moment)
	t.Cleanup(cancel)
	return ctx
}

// A tenant is a session with an ephemeral node in each shard.
type tenant struct {
	*session.Session
	nodes []tree.Node
}

func newTenant(t testing.TB, eng *engine.Engine) tenant {
	t.Helper()
	ctx := testkit.Context(t)
	s := tenant{Session: testkit.Must(eng.NewSession(ctx, session.TTL(2*testkit.Patience)))(t)}
	for _, path := range []string{"/held-", mount + "/held-"} {
		s.nodes = append(s.nodes, testkit.Must(eng.Create(ctx, path, nil, tree.Sequential(), tree.Ephemeral(s.ID())))(t))
	}
	return s
}

func (s tenant) checkAlive(t testing.TB, witness *engine.Engine) {
	t.Helper()
	testkit.OK(t, context.Cause(s.Context()))
	for _, node := range s.nodes {
		testkit.Must(witness.Get(testkit.Context(t), node.Path))(t)
	}
}

func (s tenant) awaitGone(t *testing.T, witness *engine.Engine) {
	t.Helper()
	for _, node := range s.nodes {
		testkit.Eventually(t, node.Path+" is gone", func() bool { return !testkit.Must(witness.Exists(testkit.Context(t), node.Path))(t) })
	}
}

func contents(eng *engine.Engine) []tree.Node { return slices.Collect(eng.View().Walk("/")) }

// checkIdentical wants the members, which must be idle, to have one tree.
func checkIdentical(t *testing.T, engines ...*engine.Engine) {
	t.Helper()
	for _, eng := range engines {
		testkit.OK(t, eng.Sync(testkit.Context(t)))
		if got, want := contents(eng), contents(engines[0]); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s has another tree than %s: %d nodes against %d", eng.Status().Name, engines[0].Status().Name, len(got), len(want))
		}
	}
}

// awaitMembers waits until a member lists just these: "a" for a voter, and "a?"
// for an observer.
func awaitMembers(t testing.TB, eng *engine.Engine, want ...string) {
	t.Helper()
	slices.Sort(want)
	testkit.Eventually(t, "the members are "+strings.Join(want, " "), func() bool {
		var got []string
		for _, m := range eng.Status().Members {
			if m.Observer {
				m.Name += "?"
			}
			got = append(got, m.Name)
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

func memberSeenBy(eng *engine.Engine, name string) engine.Member {
	for _, m := range eng.Status().Members {
		if m.Name == name {
			return m
		}
	}
	return engine.Member{}
}

// awaitLive waits until a member does, or does not, hear the others.
func awaitLive(t *testing.T, eng *engine.Engine, live bool, names ...string) {
	t.Helper()
	for _, name := range names {
		testkit.Eventually(t, "it is known whether "+name+" lives", func() bool { return memberSeenBy(eng, name).Live == live })
	}
}

// awaitProblem waits until a member is not ready, and says all of these words.
func awaitProblem(t *testing.T, eng *engine.Engine, words ...string) {
	t.Helper()
	var status engine.Status
	defer func() {
		if t.Failed() {
			t.Logf("%s last said: %q", status.Name, status.Problem)
		}
	}()
	testkit.Eventually(t, "Status says "+strings.Join(words, " and "), func() bool {
		status = eng.Status()
		return !status.Ready && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(status.Problem, w) })
	})
}

// awaitTrimmed writes until every shard of a member with a smallLog has dropped
// all the entries that it had.
func awaitTrimmed(t *testing.T, eng *engine.Engine, j *journal) {
	t.Helper()
	const bound = 2 * smallLog
	j.fill(t, eng, 2*bound/smallWrite)
	testkit.Eventually(t, "the logs are trimmed", func() bool {
		j.fill(t, eng, 2)
		return !slices.ContainsFunc(eng.Status().Shards, func(s engine.Shard) bool { return s.LogBytes > bound })
	})
}

// movedTo returns a member's configuration with another address of its own.
func movedTo(config engine.Config, addr string) engine.Config {
	config.Peers = maps.Clone(config.Peers)
	config.Peers[config.Name] = addr
	return config
}
