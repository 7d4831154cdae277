// Package enginetest gives a test real Paddock members, in its own process, with
// no ports or files, and lets it break them.
//
//	eng := enginetest.New(t)
//
//	cluster := enginetest.NewCluster(t, 3)
//	cluster.Partition(cluster.Leader())
//
// The members run the same Raft and the same database as in production, on a
// network and disks in memory. They are closed when the test ends.
//
// # With testing/synctest
//
// A cluster runs inside a bubble, where elections and TTLs take no real time and no
// load on the machine can expire a session:
//
//	synctest.Test(t, func(t *testing.T) {
//		cluster := enginetest.NewCluster(t, 3)
//		first := takeLock(t, cluster.Engine(0))
//		cluster.Partition(0)
//		takeLock(t, cluster.Engine(1)) // after ten seconds, by the bubble's clock
//		if first.Context().Err() == nil {
//			t.Error("two members hold the lock")
//		}
//	})
//
// A bubble's clock stands still while any goroutine waits for a mutex, and a member
// holds one across a sync and across a send. So [Cluster.StallDisk] can hang a
// bubble, and so does sending over 4 MiB into a link that is cut. Test those by the
// real clock.
package enginetest

import (
	"log/slog"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/session"
)

// New returns a lone member that is ready to serve.
func New(t testing.TB, opts ...Option) *engine.Engine {
	t.Helper()
	return NewCluster(t, 1, opts...).Engine(0)
}

// Expire ends a session as if its TTL had run out, and returns once its nodes are
// gone. Its member must be in touch with a quorum; to expire one that is not, cut
// it off with [Cluster.Partition] and wait.
func Expire(t testing.TB, s *session.Session) {
	t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	if err := (*lease.Lease)(s).Expire(ctx); err != nil {
		t.Fatalf("enginetest: expiring session %d: %v", s.ID(), err)
	}
}

// An Option adjusts a cluster.
type Option func(*settings)

type settings struct {
	logger        *slog.Logger
	logBudget     uint64
	observerLapse time.Duration
	clockRates    []float64
	seed          uint64
}

// Logger has the members log to l.
func Logger(l *slog.Logger) Option { return func(s *settings) { s.logger = l } }

// CompactEvery has the members trim their logs after so many bytes, instead of
// 8 MiB. With a few thousand, one that falls behind soon needs a snapshot, and
// its watchers lag.
func CompactEvery(bytes uint64) Option { return func(s *settings) { s.logBudget = bytes } }

// ObserverLapse sets how long an observer may be absent before the cluster drops
// it, instead of an hour.
func ObserverLapse(d time.Duration) Option { return func(s *settings) { s.observerLapse = d } }

// ClockRates has the members, in order, time their sessions by clocks that drift:
// at 1.05, a member's gains 5%.
//
// To test fencing, give a member a rate like 0.01 and cut it off. Like a paused
// process, it then believes that it holds its locks after a rival has them.
func ClockRates(rates ...float64) Option { return func(s *settings) { s.clockRates = rates } }

// TornWrites has a crash keep a part of what was not synced, chosen by seed,
// instead of none of it.
func TornWrites(seed uint64) Option { return func(s *settings) { s.seed = seed | 1<<63 } }
