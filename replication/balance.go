package replication

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"
)

// settleTime is how long the voters must have been the same before leaders move.
const settleTime = time.Second

// balance deals the shards out among the fit voters, starting after the root's
// leader, which it never moves. A leader hands over only to one that has worked
// out the same deal; with a link cut, two could otherwise pass a shard to and fro.
func (s *steward) balance() {
	n := s.node
	fit := n.fitVoters()
	first := slices.Index(fit, n.replica(Root).lead.Load().leader)
	deal := uint64(crc32.ChecksumIEEE(fmt.Append(nil, first, fit, n.directory().LastShard, len(n.Shards()))))
	if n.deal.Swap(deal) != deal {
		s.dealSince = time.Now()
	}
	if first < 0 || time.Since(s.dealSince) < settleTime {
		return
	}
	for i, shard := range n.Shards() {
		r, heir := n.replica(shard.ID), fit[(first+i)%len(fit)]
		if i == 0 || r == nil || !r.leads() || heir == n.ID() {
			continue
		}
		if report, _ := n.reportOf(heir); report.deal == deal && s.caughtUp(r, heir) {
			r.handOver(n.ctx, heir)
		}
	}
}
