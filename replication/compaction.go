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

func (r *replica) logBudget() uint64 { return r.node.config.Sandbox.LogBudget }

func (r *replica) overBudget() bool { return r.disk.Progress().NewBytes > r.logBudget() }

// A savePace decides how often the state is saved. Between saves, all changes to
// one record cost one write; but a large save takes memory, and holds up the log.
// So it aims at a quarter of the log's budget.
type savePace struct {
	unsaved  uint64 // bytes of entries
	interval uint64
}

func (p *savePace) due(budget uint64) bool { return p.unsaved > max(p.interval, budget/8) }

// learn notes that so many bytes of entries came to a save of the given size.
func (p *savePace) learn(logged, size, budget uint64) {
	if logged >= budget/8 {
		p.interval = min(logged*(budget/4)/size, budget)
	}
}

// compact saves the state when that is due, and trims the log each time that it
// has grown by its budget.
func (r *replica) compact() {
	for {
		select {
		case <-r.grown:
		case <-r.ctx.Done():
			return
		}
		if !r.overBudget() {
			if r.machine.saveDue() {
				r.machine.save()
			}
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
	budget := r.logBudget()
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
