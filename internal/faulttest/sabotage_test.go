package faulttest

import (
	"bufio"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testkit"
)

var sabotageFlag = flag.Bool("sabotage", false, "check that the fault test catches broken safeguards")

// A sabotage breaks one safeguard, by replacing a piece of one file.
type sabotage struct {
	name, file     string
	intact, broken string
	caughtBy       []promise // any of them
}

var sabotages = []sabotage{
	{
		"dedupe", "replication/ledger.go",
		"e.counter == a.counter+1", "e.counter <= a.counter+1",
		[]promise{appliedOnce},
	},
	{
		// A member finds out that it has lost writes, and stops.
		"fsync", "replication/internal/store/witness.go",
		"s.commit(batch, pebble.Sync)", "s.commit(batch, pebble.NoSync)",
		[]promise{staysUp, durable},
	},
	{
		// The first few syncs stay, so that a directory still opens.
		"fsync and its witness", "replication/internal/store/witness.go",
		"s.commit(batch, pebble.Sync)\n\ts.syncs.file.Overwrite(encodeSyncCount(s.syncs.count))",
		"s.commit(batch, &pebble.WriteOptions{Sync: s.syncs.count < 30})",
		[]promise{durable},
	},
	{
		"self-fencing", "internal/lease/keeper.go",
		"const trusted = 7.0 / 8", "const trusted = 1000",
		[]promise{exclusive},
	},
	{
		"conditional expiry", "internal/lease/lapse.go",
		" && h.renewal == lapse.Renewal", "",
		[]promise{holderFirst, exclusive},
	},
	{
		"read barrier", "replication/barrier.go",
		" && len(b.replica.node.directory().Roster.Members) == 1", "",
		[]promise{linearizable},
	},
	{
		"lag notice", "internal/hub/shard.go",
		"sub.scope.overlaps(sh.root) && !sheltered", "sub.scope.overlaps(sh.root) && !sheltered && false",
		[]promise{unbroken},
	},
	{
		"guard", "lock/grant.go",
		"return g.entry.guard()", "return tree.CheckAbsent(g.entry.path + \"-\")",
		[]promise{fenced},
	},
	{
		"unknown outcome", "internal/outcome/outcome.go",
		`fmt.Errorf("%w: %w", ErrUnknown, cause)`, `fmt.Errorf("%w", cause)`,
		[]promise{notApplied},
	},
	{
		"sweep", "engine/sessions.go",
		"if m.state.Sessions.Ended(id) {", "if false {",
		[]promise{ephemeral, recovers},
	},
	{
		"determinism", "engine/internal/shard/machine.go",
		"now := origin.Time", "now := time.Now().UnixNano()",
		[]promise{identical},
	},
}

const sabotageSchedules = 100

func TestSabotageIsCaught(t *testing.T) {
	for _, s := range sabotages {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			overlay := s.overlay(t) // even without the flag, so that it stays in step with the code
			if !*sabotageFlag {
				t.Skip("needs -sabotage")
			}
			binary := filepath.Join(t.TempDir(), "sabotaged.test")
			if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-overlay", overlay, "-o", binary).CombinedOutput(); err != nil {
				t.Fatalf("building: %v\n%s", err, output)
			}
			s.hunt(t, binary)
		})
	}
}

// overlay returns a file for the go command's flag of that name.
func (s sabotage) overlay(t *testing.T) string {
	original := testkit.Must(filepath.Abs(filepath.Join("..", "..", s.file)))(t)
	source := string(testkit.Must(os.ReadFile(original))(t))
	if n := strings.Count(source, s.intact); n != 1 {
		t.Fatalf("%s has %q %d times; want once", s.file, s.intact, n)
	}
	dir := t.TempDir()
	broken, overlay := filepath.Join(dir, "broken.go"), filepath.Join(dir, "overlay.json")
	testkit.OK(t, os.WriteFile(broken, []byte(strings.Replace(source, s.intact, s.broken, 1)), 0o600))
	replacements := testkit.Must(json.Marshal(map[string]map[string]string{"Replace": {original: broken}}))(t)
	testkit.OK(t, os.WriteFile(overlay, replacements, 0o600))
	return overlay
}

var violation = regexp.MustCompile(`violated \[(.*?)\].*`)

// hunt runs schedules until the right check fails. One that crashes the process
// or trips another check does not count.
func (s sabotage) hunt(t *testing.T, binary string) {
	for seed := 1; seed <= sabotageSchedules; seed++ {
		trial := exec.CommandContext(t.Context(), binary, "-test.run=RandomFaults", "-test.v", "-test.timeout=2m", "-seed="+strconv.Itoa(seed))
		lines := bufio.NewScanner(testkit.Must(trial.StdoutPipe())(t))
		testkit.OK(t, trial.Start())
		caught, other := "", ""
		for caught == "" && lines.Scan() {
			if match := violation.FindStringSubmatch(lines.Text()); match != nil && slices.Contains(s.caughtBy, promise(match[1])) {
				caught = match[0]
			} else if match != nil {
				other = match[1]
			}
		}
		_ = trial.Process.Kill()
		_ = trial.Wait()
		if caught != "" {
			t.Logf("schedule %d %s", seed, caught)
			return
		} else if other != "" {
			t.Logf("schedule %d failed another check: %s", seed, other)
		}
	}
	t.Errorf("none of %d schedules violated %q", sabotageSchedules, s.caughtBy)
}
