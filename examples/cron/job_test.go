package main

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
)

// An attempt is one call of a job's work, which lasts until finish is closed.
type attempt struct {
	member int
	due    time.Time
	token  uint64
	finish chan struct{}
}

func TestARunThatIsCutShortIsRedoneAndRecordedOnce(t *testing.T) {
	for name, fault := range map[string]func(*enginetest.Cluster, ...int){
		"crash":     (*enginetest.Cluster).Crash,
		"partition": (*enginetest.Cluster).Partition,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				// Member 0's clock all but stands still, so only the guard can stop it.
				cluster := enginetest.NewCluster(t, 3, enginetest.ClockRates(0.01, 1, 1))
				testkit.OK(t, cluster.Engine(1).MoveLeader(testkit.Context(t), cluster.Name(1)))
				attempts := make(chan attempt)
				scheduleOn(t, cluster, 0, attempts)
				lost := testkit.Receive(t, "the first attempt", attempts)
				scheduleOn(t, cluster, 1, attempts)
				scheduleOn(t, cluster, 2, attempts)

				fault(cluster, lost.member)
				run := testkit.Receive(t, "a successor", attempts)
				if run.token <= lost.token {
					t.Errorf("the token went from %d to %d", lost.token, run.token)
				}
				close(lost.finish) // too late to be recorded
				cluster.Heal()
				time.Sleep(10 * time.Second) // by the bubble's clock, for the late write to arrive first

				var want, got []string
				for i := range 10 { // past the due times that the takeover missed
					due := lost.due.Add(time.Duration(i) * time.Second)
					want = append(want, stamp(due)+" "+cluster.Name(run.member)+": done")
					close(run.finish)
					run = testkit.Receive(t, "the next run", attempts)
				}
				for node := range cluster.Engine(run.member).View().ChildrenAfter("/cron/tick/runs", "") {
					got = append(got, node.Name()+" "+string(node.Data))
				}
				if !slices.Equal(got, want) {
					t.Errorf("recorded %q, want %q", got, want)
				}
			})
		})
	}
}

// scheduleOn has a member schedule a job that is due each second, until the test ends.
func scheduleOn(t *testing.T, cluster *enginetest.Cluster, member int, attempts chan<- attempt) {
	// It ignores its context, as a paused process would.
	work := func(_ context.Context, due time.Time, token uint64) error {
		finish := make(chan struct{})
		select {
		case attempts <- attempt{member, due, token, finish}:
		case <-t.Context().Done():
		}
		select {
		case <-finish:
		case <-t.Context().Done():
		}
		return nil
	}
	tick := job{name: "tick", every: time.Second, work: work}
	var scheduler sync.WaitGroup
	t.Cleanup(scheduler.Wait)
	scheduler.Go(func() { t.Log(member, "stopped:", tick.schedule(t.Context(), cluster.Engine(member))) })
}
