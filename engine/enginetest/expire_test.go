package enginetest_test

import (
	"testing"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/session"
)

func TestExpireSessionsEndsOneMembersAndLetsItOpenMore(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), enginetest.NewCluster(t, 3)
	doomed := testkit.Must(c.Engine(0).NewSession(ctx))(t)
	spared := testkit.Must(c.Engine(1).NewSession(ctx))(t)
	c.ExpireSessions(0)
	later := testkit.Must(c.Engine(0).NewSession(ctx))(t)
	for s, want := range map[*session.Session]bool{doomed: false, spared: true, later: true} {
		if _, listed := c.Engine(0).Session(s.ID()); listed != want || (s.Context().Err() == nil) != want {
			t.Errorf("session %d: listed %v, context %v; want alive %v", s.ID(), listed, s.Context().Err(), want)
		}
	}
}
