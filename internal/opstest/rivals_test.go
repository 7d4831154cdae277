package opstest

import (
	"fmt"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
)

func TestMembersThatRanAloneNeverServeAsRivalClusters(t *testing.T) {
	t.Parallel()
	for _, voters := range []int{2, 3} {
		t.Run(fmt.Sprint(voters), func(t *testing.T) {
			t.Parallel()
			ctx, s := testkit.Context(t), newSite(t, voters)
			for _, config := range s.configs {
				alone := testkit.Must(engine.Open(engine.Config{Dir: config.Dir, Name: config.Name}))(t)
				testkit.Must(alone.Put(ctx, "/owner", []byte(config.Name)))(t)
				testkit.OK(t, alone.Close())
			}

			first := s.start(0)
			testkit.OK(t, first.Sync(ctx)) // for all that it knows, it is growing
			_, err := s.start(1).NewSession(ctx)
			testkit.Is(t, err, engine.ErrWrongDirectory)
			testkit.Receive(t, "the first to stop", first.Done())
			testkit.Is(t, first.Err(), engine.ErrWrongDirectory)
		})
	}
}
