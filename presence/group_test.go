package presence_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/presence"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

const ports = presence.Group[int]("/services/ports")

// follow returns a roster, and a function that checks its next changes.
func follow(t *testing.T, source watch.Source) (*presence.Roster[int], func(want ...string)) {
	changes := make(chan string, 1000)
	roster := testkit.Must(ports.Follow(testkit.Context(t), source, func(c presence.Change[int]) {
		changes <- fmt.Sprintf("%v %s %d", c.Type, c.Name, c.Value)
	}))(t)
	t.Cleanup(roster.Close)
	return roster, func(want ...string) {
		t.Helper()
		for _, w := range want {
			if got := testkit.Receive(t, w, changes); got != w {
				t.Fatalf("got change %q, want %q", got, w)
			}
		}
	}
}

func TestDataThatDoesNotDecodeSpoilsNothingElse(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	o := newOwner(eng)
	testkit.Must(ports.Join(ctx, o.Keeper, "a", 1))(t)
	testkit.Must(eng.Create(ctx, string(ports)+"/persistent", []byte("9")))(t)
	roster, expect := follow(t, eng)
	b := testkit.Must(ports.Join(ctx, o.Keeper, "b", 2))(t)
	testkit.OK(t, b.Set(ctx, 3))
	testkit.OK(t, b.Node.Set(ctx, []byte("junk")))
	expect("Joined a 1", "Joined b 2", "Updated b 3", "Left b 3", "Invalid b 0")

	for _, listing := range []presence.Listing[int]{roster.List(), testkit.Must(ports.List(ctx, eng))(t)} {
		if !slices.Equal(listing.Members, []presence.Member[int]{{Name: "a", Value: 1}}) || len(listing.Invalid) != 1 || listing.Invalid["b"] == nil {
			t.Errorf("listed %+v", listing)
		}
	}
	if _, ok := roster.Get("b"); ok {
		t.Error("Get found the invalid member")
	}
	testkit.OK(t, b.Set(ctx, 4))
	testkit.OK(t, b.Close(ctx))
	expect("Joined b 4", "Left b 4")
	if listing := roster.List(); len(listing.Members) != 1 || listing.Invalid != nil {
		t.Errorf("listed %+v", listing)
	}

	testkit.OK(t, eng.Close())
	testkit.Receive(t, "the roster's end", roster.Done())
	testkit.Is(t, roster.Err(), engine.ErrClosed)
}

func TestGroupAtTheRootOfANamespace(t *testing.T) {
	const root = presence.Group[struct{}]("/")
	ctx, eng := testkit.Context(t), enginetest.New(t)
	team := testkit.Must(eng.Namespace(ctx, "/team"))(t)
	testkit.Must(root.Join(ctx, presence.NewKeeper(team, session.TTL(time.Hour)), "a", struct{}{}))(t)
	awaitData(t, eng, "/team/a", "{}")
	roster := testkit.Must(root.Follow(ctx, team.ReadOnly(), nil))(t)
	defer roster.Close()
	if _, ok := roster.Get("a"); !ok {
		t.Errorf("listed %+v", roster.List())
	}
}

func TestGroupRefusesBadNamesAndValues(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	keeper := presence.NewKeeper(eng)
	for _, name := range []string{"", "a/b", "..", "a\n"} {
		_, err := ports.Join(ctx, keeper, name, 1)
		testkit.Is(t, err, tree.ErrBadPath)
	}
	_, err := presence.Group[int]("").Join(ctx, keeper, "a", 1)
	testkit.Is(t, err, tree.ErrBadPath)
	_, err = presence.Group[int]("/a/").List(ctx, eng)
	testkit.Is(t, err, tree.ErrBadPath)
	if _, err := presence.Group[chan int]("/a").Join(ctx, keeper, "a", nil); err == nil {
		t.Error("joined with a value that JSON cannot hold")
	}
}

func TestGroupIsUndisturbedByLeaderLoss(t *testing.T) {
	t.Parallel()
	ctx, cluster := testkit.Context(t), enginetest.NewCluster(t, 3)
	leader := cluster.Leader()
	o := newOwner(cluster.Engine((leader + 1) % 3))
	_, expect := follow(t, cluster.Engine((leader+2)%3))
	a := testkit.Must(ports.Join(ctx, o.Keeper, "a", 1))(t)
	cluster.Crash(leader)
	testkit.OK(t, a.Set(ctx, 2))
	expect("Joined a 1", "Updated a 2")
	enginetest.Expire(t, o.latest())
	expect("Left a 2", "Joined a 2")
}

func TestCutOffMemberLeavesAndComesBack(t *testing.T) {
	t.Parallel()
	ctx, cluster := testkit.Context(t), enginetest.NewCluster(t, 3)
	leader := cluster.Leader()
	roster, _ := follow(t, cluster.Engine((leader+1)%3))
	awaitMembers := func(want ...presence.Member[int]) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprint("the members are ", want), func() bool { return slices.Equal(roster.List().Members, want) })
	}
	a := testkit.Must(ports.Join(ctx, newOwner(cluster.Engine(leader), session.TTL(time.Second)).Keeper, "a", 1))(t)
	awaitMembers(presence.Member[int]{Name: "a", Value: 1})

	cluster.Partition(leader)
	awaitErr(t, a.Node, session.ErrExpired)
	awaitMembers()
	testkit.Is(t, a.Set(ended(), 2), session.ErrExpired)
	cluster.Heal()
	awaitMembers(presence.Member[int]{Name: "a", Value: 2})
}
