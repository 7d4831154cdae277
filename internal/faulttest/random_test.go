package faulttest

import (
	"flag"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
)

var (
	seedFlag      = flag.Uint64("seed", 0, "run only this seed or, with -schedules, start from it")
	schedulesFlag = flag.Int("schedules", 0, "how many fault schedules to run (default: a few)")
	togetherFlag  = flag.Int("together", 4, "how many schedules run at once")
)

const defaultSchedules = 8

func TestRandomFaults(t *testing.T) {
	first, count := max(*seedFlag, 1), *schedulesFlag
	if count == 0 {
		if count = defaultSchedules; *seedFlag != 0 {
			count = 1
		}
	}
	pauses, total := watchPauses(t), newTally()
	// Schedules mostly wait, so more run at once than t.Parallel would allow.
	var trials errgroup.Group
	trials.SetLimit(*togetherFlag)
	for seed := first; seed < first+uint64(count); seed++ {
		trials.Go(func() error {
			t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) { newTrial(t, newPlan(seed), pauses, total).run() })
			return nil
		})
	}
	_ = trials.Wait()
	t.Logf("in all:\n%v", total)
}
