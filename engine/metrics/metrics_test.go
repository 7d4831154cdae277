package metrics_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/engine/metrics"
	"github.com/paddock/paddock/internal/testkit"
)

func register(sources ...metrics.Source) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	for _, source := range sources {
		registry.MustRegister(metrics.NewCollector(source))
	}
	return registry
}

// scrape returns the value of each series, as a server would read it.
func scrape(t *testing.T, registry *prometheus.Registry) map[string]string {
	t.Helper()
	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	if response.Code != http.StatusOK {
		t.Fatal(response.Body)
	}
	values := map[string]string{}
	for line := range strings.Lines(response.Body.String()) {
		if series, value, _ := strings.Cut(line, "} "); line[0] != '#' {
			values[strings.TrimPrefix(series, "paddock_")+"}"] = strings.TrimSpace(value)
		}
	}
	return values
}

type fixed engine.Status

func (f fixed) Status() engine.Status { return engine.Status(f) }

func TestEachFieldHasItsSeries(t *testing.T) {
	got := scrape(t, register(fixed{
		Name: "a", Ready: true, Sessions: 2, Watchers: 3,
		Counters: engine.Counters{Writes: 4, WriteTime: 1500 * time.Millisecond, UnknownOutcomes: 5, Reads: 6, ExpiredSessions: 7},
		Members:  []engine.Member{{Name: "b", Live: true, Lag: 8, Observer: true}, {Name: "c"}},
		Shards: []engine.Shard{
			{Path: "/", Leader: "b", Revision: 9, Nodes: 10, Term: 11, Commit: 12, Applied: 13, LogBytes: 14, SnapshotBytes: 15},
		},
	}))
	want := map[string]string{
		`ready{member="a"}`:                                   "1",
		`sessions{member="a"}`:                                "2",
		`watchers{member="a"}`:                                "3",
		`write_duration_seconds_count{member="a"}`:            "4",
		`write_duration_seconds_sum{member="a"}`:              "1.5",
		`unknown_outcomes_total{member="a"}`:                  "5",
		`reads_total{member="a"}`:                             "6",
		`expired_sessions_total{member="a"}`:                  "7",
		`peer_live{member="a",peer="b"}`:                      "1",
		`peer_voter{member="a",peer="b"}`:                     "0",
		`peer_lag_entries{member="a",peer="b"}`:               "8",
		`peer_live{member="a",peer="c"}`:                      "0",
		`peer_voter{member="a",peer="c"}`:                     "1",
		`shard_has_leader{member="a",shard="/"}`:              "1",
		`shard_is_leader{member="a",shard="/"}`:               "0",
		`shard_revision{member="a",shard="/"}`:                "9",
		`shard_nodes{member="a",shard="/"}`:                   "10",
		`shard_term{member="a",shard="/"}`:                    "11",
		`shard_commit_index{member="a",shard="/"}`:            "12",
		`shard_applied_index{member="a",shard="/"}`:           "13",
		`shard_log_bytes{member="a",shard="/"}`:               "14",
		`shard_snapshot_received_bytes{member="a",shard="/"}`: "15",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestNamesFollowPrometheusConventions(t *testing.T) {
	if problems := testkit.Must(testutil.GatherAndLint(register(enginetest.New(t))))(t); len(problems) > 0 {
		t.Error(problems)
	}
}

func TestMembersShareARegistryAndOutliveTheirEngines(t *testing.T) {
	ctx, cluster := testkit.Context(t), enginetest.NewCluster(t, 3)
	registry := register(cluster.Engine(0), cluster.Engine(1))
	await := func(series, want string) {
		t.Helper()
		testkit.Eventually(t, series+" is "+want, func() bool { return scrape(t, registry)[series] == want })
	}
	testkit.OK(t, cluster.Engine(0).Mount(ctx, `/a "b\`))
	testkit.Must(cluster.Engine(0).Put(ctx, `/a "b\/c`, nil))(t)
	await(`shard_nodes{member="m1",shard="/a \"b\\"}`, "2")
	testkit.OK(t, cluster.Engine(0).MoveLeader(ctx, "m1"))
	await(`shard_is_leader{member="m1",shard="/"}`, "1")

	// A member that replaces its former self must not be reported twice.
	cluster.Wipe(2)
	reborn := cluster.Restart(2)
	testkit.Eventually(t, "the wiped member is back", func() bool {
		scrape(t, registry)
		return reborn.Status().Ready
	})

	cluster.Stop(0)
	await(`ready{member="m0"}`, "0")
	await(`shard_has_leader{member="m0",shard="/"}`, "0")
	await(`peer_live{member="m1",peer="m0"}`, "0")
}

func TestNamesakesAreToldApartByALabel(t *testing.T) {
	registry := register()
	for _, cluster := range []string{"east", "west"} {
		labelled := prometheus.WrapRegistererWith(prometheus.Labels{"cluster": cluster}, registry)
		testkit.OK(t, labelled.Register(metrics.NewCollector(enginetest.New(t))))
	}
	if n := testkit.Must(testutil.GatherAndCount(registry, "paddock_ready"))(t); n != 2 {
		t.Errorf("%d engines are reported", n)
	}
}
