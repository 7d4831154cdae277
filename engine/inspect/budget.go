package inspect

import (
	"iter"

	"github.com/paddock/paddock/tree"
)

// A cost measures reading, or limits it. Bytes count because a view copies the
// data of each node that it yields.
type cost struct{ nodes, bytes int }

var (
	glanceLimit = cost{nodes: 16, bytes: 64 << 10}      // to tell whether a row of the tree is a lock
	searchLimit = cost{nodes: 20_000, bytes: 64 << 20}  // for one search, and again for each queue that it meets
	queueLimit  = cost{nodes: 200_000, bytes: 64 << 20} // for the page of one queue
)

func costOf(n tree.Node) cost { return cost{1, len(n.Data)} }

func (c *cost) add(more cost) { c.nodes, c.bytes = c.nodes+more.nodes, c.bytes+more.bytes }

func (c *cost) reaches(limit cost) bool { return c.nodes >= limit.nodes || c.bytes >= limit.bytes }

// A meteredView cuts sequential children short at a limit. Without it, lock.Queue
// would read all of a vast directory that is no lock, and yield nothing to stop at.
type meteredView struct {
	tree.View
	limit, spent cost
	cut          bool
}

func (v *meteredView) Ascend(path string, from uint64) iter.Seq2[uint64, tree.Node] {
	return func(yield func(uint64, tree.Node) bool) {
		for number, n := range v.View.Ascend(path, from) {
			if v.cut = v.spent.reaches(v.limit); v.cut {
				return
			}
			if v.spent.add(costOf(n)); !yield(number, n) {
				return
			}
		}
	}
}
