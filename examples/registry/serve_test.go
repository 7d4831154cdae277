package main

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
)

func TestAnInstanceThatIsCutOffIsUnlistedAndComesBack(t *testing.T) {
	t.Parallel()
	cluster := enginetest.NewCluster(t, 3)
	a, b, c := start(t, cluster.Engine(0)), start(t, cluster.Engine(1)), start(t, cluster.Engine(2))
	all := map[string]endpoint{"m0": a, "m1": b, "m2": c}
	awaitInstances(t, a, all)
	awaitConfig(t, c, config{})

	cluster.Partition(2)
	if status := put(t, c, `{"limit": 2}`); status < http.StatusInternalServerError {
		t.Errorf("a PUT without a quorum got %d", status)
	}
	// The same config, since the PUT that failed may yet take effect.
	testkit.Eventually(t, "a PUT succeeds", func() bool { return put(t, a, `{"limit": 2}`) == http.StatusNoContent })
	awaitConfig(t, b, config{Limit: 2})
	awaitConfig(t, c, config{}) // reads go on
	awaitInstances(t, a, map[string]endpoint{"m0": a, "m1": b})

	cluster.Heal()
	awaitInstances(t, a, all)
	awaitConfig(t, c, config{Limit: 2})
}

func TestABadConfigIsRefused(t *testing.T) {
	t.Parallel()
	eng := enginetest.New(t)
	lone := start(t, eng)
	for _, body := range []string{``, `{"limit": -1}`, `{} {}`, `{}` + strings.Repeat(" ", 1<<20)} {
		if status := put(t, lone, body); status != http.StatusBadRequest {
			t.Errorf("%.20q got %d", body, status)
		}
	}
	if testkit.Must(eng.Exists(testkit.Context(t), configPath))(t) {
		t.Error("a bad config was stored")
	}
}

// start serves on a member until the test ends.
func start(t *testing.T, eng *engine.Engine) endpoint {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		defer listener.Close()
		if err := serve(t.Context(), eng, listener); err != nil {
			t.Error(err)
		}
	})
	return endpoint{URL: "http://" + listener.Addr().String()}
}

func put(t *testing.T, at endpoint, body string) (status int) {
	request := testkit.Must(http.NewRequest(http.MethodPut, at.URL+"/config", strings.NewReader(body)))(t)
	response := testkit.Must(http.DefaultClient.Do(request))(t)
	defer response.Body.Close()
	return response.StatusCode
}

func get[T any](t *testing.T, url string) (value T) {
	response := testkit.Must(http.Get(url))(t)
	defer response.Body.Close()
	testkit.OK(t, json.NewDecoder(response.Body).Decode(&value))
	return value
}

func awaitConfig(t *testing.T, at endpoint, want config) {
	t.Helper()
	testkit.Eventually(t, "the config is served", func() bool { return get[config](t, at.URL+"/config") == want })
}

func awaitInstances(t *testing.T, at endpoint, want map[string]endpoint) {
	t.Helper()
	testkit.Eventually(t, "the live instances are listed", func() bool {
		return maps.Equal(get[map[string]endpoint](t, at.URL+"/instances"), want)
	})
}
