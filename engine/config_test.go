package engine_test

import (
	"crypto/tls"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
)

func TestOneErrorNamesEveryWrongField(t *testing.T) {
	t.Parallel()
	type peers = map[string]string
	parent, addr := t.TempDir(), testkit.FreeAddr(t)
	dir, one := filepath.Join(parent, "data"), peers{"a": addr}
	for _, c := range []struct {
		config engine.Config
		fields string
	}{
		{engine.Config{}, "Dir"},
		{engine.Config{Dir: " \n"}, "Dir"},
		{engine.Config{Dir: dir, InMemory: true}, "InMemory"},
		{engine.Config{InMemory: true, Name: "a", Peers: one, Insecure: true}, "InMemory"},
		{engine.Config{Dir: dir, Addr: addr, Listen: addr}, "Addr, Listen"},
		{engine.Config{Peers: one}, "Dir, Name, Secret"},
		{engine.Config{Dir: dir, Name: "a", Peers: one, Secret: " \n"}, "Secret"},
		{engine.Config{Dir: dir, Name: "b", Peers: one, Insecure: true}, "Name"},
		{engine.Config{Dir: dir, Name: "b", Peers: one, Addr: addr, Insecure: true}, "Addr"},
		{engine.Config{Dir: dir, Name: "a", Peers: one, Addr: "127.0.0.1:1", Listen: "7400", Insecure: true}, "Addr, Listen"},
		{engine.Config{Dir: dir, Name: "a", Peers: one, Secret: secret, Insecure: true}, "Insecure and Secret"},
		{engine.Config{Dir: dir, Name: "a", Peers: one, OtherSecrets: []string{secret}, Insecure: true}, "OtherSecrets"},
		{engine.Config{Dir: dir, Name: "a", Peers: one, TLS: &tls.Config{}}, "TLS"},
		{engine.Config{Dir: dir, Name: "a", Peers: peers{"a": addr, "b": addr}, Insecure: true}, `Peers["b"]`},
		{engine.Config{Dir: dir, Name: "a", Peers: peers{"a": addr, "a ": "127.0.0.1:1"}, Insecure: true}, `Peers["a "]`},
		{
			engine.Config{Name: "a/b", Peers: peers{"": "127.0.0.1:1", "b": "127.0.0.1", "c": "127.0.0.1:65536", "d": ":1", "e": "http://127.0.0.1:1", "f": ""}},
			`Dir, Name, Peers[""], Peers["b"], Peers["c"], Peers["d"], Peers["e"], Peers["f"], Secret`,
		},
	} {
		err := refusal(t, c.config)
		testkit.Is(t, err, engine.ErrBadConfig)
		named := map[string]bool{}
		for line := range strings.Lines(err.Error()) {
			if complaint, listed := strings.CutPrefix(line, "  "); listed {
				field, _, _ := strings.Cut(complaint, ": ")
				named[field] = true
			}
		}
		equal(t, strings.Join(slices.Sorted(maps.Keys(named)), ", "), c.fields)
		require(t, !strings.Contains(err.Error(), secret), "the error shows the secret: %v", err)
	}
	equal(t, len(fingerprint(parent)), 1)
}

func TestStraySpaceWorksLikeTheCleanFormAndStaysInTheCallersConfig(t *testing.T) {
	t.Parallel()
	clean := realConfigs(t, 2)
	pad := func(s string) string { return "\uFEFF \t" + s + " \r\n" }
	untidy := func() engine.Config {
		c := clean[0]
		return engine.Config{
			Dir: pad(c.Dir), Name: pad(c.Name), Addr: pad(c.Peers["m0"]), Listen: pad(""),
			Peers:  map[string]string{pad("m0"): pad(c.Peers["m0"]), pad("m1"): pad(c.Peers["m1"])},
			Secret: pad(secret), OtherSecrets: []string{pad("")},
		}
	}
	given := untidy()
	engines := openAll(t, []engine.Config{given, clean[1]})
	written := use(t, engines[0]).put("/x", "kept")
	equal(t, engines[0].Status().Name, "m0")
	closeAll(t, engines)
	equal(t, given, untidy())
	equal(t, use(t, openAll(t, clean)[0]).get("/x"), written)
}

func TestParsePeers(t *testing.T) {
	t.Parallel()
	for _, list := range []string{"a=h:1,b=[::1]:2", " a = h:1 ,\tb= [::1]:2, ", "\uFEFFa=h:1\r\n\r\nb=[::1]:2\r\n", "# c=h:3, d\na=h:1, # first\n  b=[::1]:2,\n"} {
		equal(t, testkit.Must(engine.ParsePeers(list))(t), map[string]string{"a": "h:1", "b": "[::1]:2"})
	}
	for list, culprit := range map[string]string{" \n": "empty", "# a=h:1": "empty", "a=h:1,h:2": `"h:2"`, "a=h:1 b=h:2": `"a=h:1 b=h:2"`, "a=h:1, a =h:2": `"a"`} {
		_, err := engine.ParsePeers(list)
		require(t, err != nil && strings.Contains(err.Error(), culprit), "%q gave %v", list, err)
	}
}
