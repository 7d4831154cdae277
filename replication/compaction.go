package replication

import (
	"time"

	"github.com/lni/dragonboat/v4"

	"github.com/paddock/paddock/internal/backoff"
)

// laggardBudgets is how many log budgets a leader keeps for a live peer that is
// behind. Without them, one that needs a snapshot under load would need another
// by the time that it had it.
const laggardBudgets = 32

func (r *replica) overBudget() bool {
	return r.disk.Progress().NewBytes > r.node.config.Sandbox.LogBudget
}

// compact saves the state and trims the log, each time that the log has grown by
// its budget. Between those times, changes to one record cost one write.
func (r *replica) compact() {
	for {
		select {
		case <-r.grown:
		case <-r.ctx.Done():
			return
		}
		if !r.overBudget() {
			continue
		}
		// Dragonboat stops applying while it has the state saved; this leaves it little.
		r.machine.save()
		r.snapshot()
		backoff.Sleep(r.ctx, 10*time.Millisecond, nil) // in case what is over budget is not yet applied
	}
}

func (r *replica) snapshot() {
	var request *dragonboat.RequestState
	option := dragonboat.SnapshotOption{OverrideCompactionOverhead: true, CompactionIndex: r.dispensable()}
	err := r.node.host.use(func(nh *dragonboat.NodeHost) (err error) {
		request, err = nh.RequestSnapshot(uint64(r.shard.ID), option, requestTimeout)
		return err
	})
	if err == nil {
		select {
		case <-request.AppliedC():
		case <-r.ctx.Done():
		}
	}
}

// dispensable returns the index through which the log may go.
func (r *replica) dispensable() uint64 {
	budget := r.node.config.Sandbox.LogBudget
	through := min(r.disk.IndexBeforeTail(budget/2), max(r.disk.StateIndex(), 1)-1)
	if r.leads() {
		floor := r.disk.IndexBeforeTail(laggardBudgets * budget)
		for _, m := range r.node.roster().Members {
			if _, live := r.node.reportOf(m.ID); live && m.ID != r.node.ID() {
				through = min(through, max(floor, r.match(m.ID)))
			}
		}
	}
	return max(through, 1) // to Dragonboat, 0 means all of it
}
