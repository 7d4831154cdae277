package hub

import (
	"iter"
	"sort"
	"unsafe"

	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/tree"
)

// historyBytes bounds the histories of all of a member's shards together. Even
// an empty record has a cost, so it bounds their number of changes too.
const historyBytes = 8 << 20

// cost is the memory that keeping a change may pin.
func cost(c znode.Change) int { return int(unsafe.Sizeof(c)) + c.Record.Size() }

// A history is the latest changes of one shard.
type history struct {
	floor   tree.Revision // every change above it is kept
	changes ring[znode.Change]
	bytes   int
}

func (h *history) add(changes []znode.Change) {
	for _, c := range changes {
		h.changes.push(c)
		h.bytes += cost(c)
		h.trim(historyBytes) // as we go, lest a huge transaction swell the ring
	}
}

func (h *history) trim(bytes int) {
	for h.bytes > bytes {
		oldest := h.changes.pop()
		h.bytes -= cost(oldest)
		h.floor = oldest.Revision
	}
}

// after yields the changes above rev, which must not be below the floor.
func (h *history) after(rev tree.Revision) iter.Seq[znode.Change] {
	return func(yield func(znode.Change) bool) {
		first := sort.Search(h.changes.len, func(i int) bool { return h.changes.at(i).Revision > rev })
		for i := first; i < h.changes.len; i++ {
			if !yield(*h.changes.at(i)) {
				return
			}
		}
	}
}

// trimHistories brings the histories within their common bound at the expense
// of the longest, so that a busy shard cannot push out a quiet one's.
func (h *Hub) trimHistories() {
	for {
		longest, total := &h.shards[0].history, 0
		for _, s := range h.shards {
			total += s.history.bytes
			if s.history.bytes > longest.bytes {
				longest = &s.history
			}
		}
		if total <= historyBytes {
			return
		}
		fairShare := historyBytes / len(h.shards)
		longest.trim(max(fairShare, longest.bytes-(total-historyBytes)))
	}
}
