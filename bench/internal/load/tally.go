package load

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// A Tally is what a load got done. Its size is fixed, so that measuring does not
// change the pace of the garbage collector.
type Tally struct {
	Ops     int
	Elapsed time.Duration
	Buckets []uint64 // latencies, in buckets at most 1/64 wide
}

const (
	mantissaBits = 6
	bucketCount  = (64 - mantissaBits) << mantissaBits
)

// NewTally returns an empty tally.
func NewTally() Tally { return Tally{Buckets: make([]uint64, bucketCount)} }

// Observe notes a latency. It is safe for concurrent use.
func (t *Tally) Observe(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-mantissaBits-1, 0)
	atomic.AddUint64(&t.Buckets[shift<<mantissaBits+int(d>>shift)], 1)
}

func bucketMiddle(i int) time.Duration {
	shift := max(i>>mantissaBits-1, 0)
	return time.Duration(i-shift<<mantissaBits)<<shift + 1<<shift/2
}

// Merge adds the tally of a load that ran at the same time.
func (t *Tally) Merge(other Tally) {
	t.Ops += other.Ops
	t.Elapsed = max(t.Elapsed, other.Elapsed)
	for i, n := range other.Buckets {
		t.Buckets[i] += n
	}
}

// Quantile returns the latency that the share q of all did not pass, or 0 if
// there are none.
func (t Tally) Quantile(q float64) time.Duration {
	var total, seen uint64
	for _, n := range t.Buckets {
		total += n
	}
	rank := uint64(math.Ceil(q * float64(total)))
	for i, n := range t.Buckets {
		if seen += n; seen >= rank {
			return bucketMiddle(i)
		}
	}
	return 0
}

// Rate returns the throughput, with the p99 of the latency.
func (t Tally) Rate(name string) Figure {
	figure := Rate(name, t.Ops, t.Elapsed)
	figure.P99 = t.Quantile(0.99)
	return figure
}

// Median returns the p50 of the latency, with its p99.
func (t Tally) Median(name string) Figure {
	figure := Took(name, t.Quantile(0.5))
	figure.P99 = t.Quantile(0.99)
	return figure
}
