package watch_test

import (
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/paddock/paddock/watch"
)

func TestValue(t *testing.T) {
	type config struct{ Min, Max int }
	synctest.Test(t, func(t *testing.T) {
		m := newMember(t)
		cfg, err := watch.Follow[config](t.Context(), m, "/config", json.Unmarshal)
		m.must(err)
		defer cfg.Close()
		next, stop := iter.Pull2(cfg.Updates(t.Context()))
		defer stop()
		expect := func(want config, problem string) {
			t.Helper()
			got, err, _ := next()
			if got != want || (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
				t.Errorf("got %v and %v, want %v and %q", got, err, want, problem)
			}
			if cfg.Get() != got || !errors.Is(cfg.Err(), err) {
				t.Errorf("Get and Err are %v and %v, but Updates gave %v and %v", cfg.Get(), cfg.Err(), got, err)
			}
		}
		expect(config{}, "does not exist")

		changed := cfg.Changed()
		m.write(put("/config", `{"Min": 1, "Max": 2}`))
		<-changed
		expect(config{1, 2}, "")

		m.write(put("/config", `{"Min": 5, "Max": "many"}`))
		expect(config{1, 2}, "decoding version 1 of /config")

		m.write(remove("/config"))
		expect(config{}, "does not exist")

		m.write(put("/config", `{"Min": 3}`))
		m.skip(remove("/config"), put("/config", `{"Max": 4}`))
		synctest.Wait()
		expect(config{Max: 4}, "")

		cfg.Close()
		expect(config{Max: 4}, "closed")
		if _, _, more := next(); more {
			t.Error("Updates goes on after Close")
		}
	})
}
