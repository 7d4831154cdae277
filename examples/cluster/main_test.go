//go:build unix

package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testkit"
)

// The test binary stands in for the program, and so for its children too.
func TestMain(m *testing.M) {
	if os.Getenv("CLUSTER_TEST_PROGRAM") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// perform runs the program, and signals the parent alone when it prints cue. The
// children share its standard error, so this returns only when all have exited.
func perform(t *testing.T, ttl, cue string, signal os.Signal) (story, complaints string, err error) {
	t.Helper()
	temp := t.TempDir()
	cmd := exec.CommandContext(t.Context(), testkit.Must(os.Executable())(t), "-ttl", ttl)
	cmd.Env = append(os.Environ(), "CLUSTER_TEST_PROGRAM=1", "TMPDIR="+temp)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	lines := bufio.NewScanner(testkit.Must(cmd.StdoutPipe())(t))
	testkit.OK(t, cmd.Start())
	for lines.Scan() {
		story += lines.Text() + "\n"
		if signal != nil && strings.Contains(lines.Text(), cue) {
			testkit.OK(t, cmd.Process.Signal(signal))
			signal = nil
		}
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	err = testkit.Receive(t, "the end of every process", exited)
	if signal != nil {
		t.Errorf("%q never came:\n%s%s", cue, story, &stderr)
	}
	if left := testkit.Must(os.ReadDir(temp))(t); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	return story, stderr.String(), err
}

func TestStory(t *testing.T) {
	t.Parallel()
	story, complaints, err := perform(t, "10s", "", nil)
	if err != nil || complaints != "" {
		t.Fatalf("%v\n%s%s", err, story, complaints)
	}
	const holds = ` holds the lock alone, with token (\d+)`
	tokens := regexp.MustCompile(`(?s)` + strings.Join([]string{
		"app-0 publishes", "app-1 sees the settings", "app-2 sees the settings",
		"app-0 shares", "app-1 shares", "app-2 waits", "app-0 unlocks", "app-1 unlocks", "app-2" + holds,
		"app-0" + holds, "app-1" + holds, "app-2" + holds,
		"app-2 is killed", "app-0" + holds, `lists the members \[app-0 app-1\]`,
	}, ".*?")).FindStringSubmatch(story)
	if tokens == nil {
		t.Fatalf("the story went otherwise:\n%s", story)
	}
	for i := 2; i < len(tokens); i++ {
		if testkit.Must(strconv.Atoi(tokens[i]))(t) <= testkit.Must(strconv.Atoi(tokens[i-1]))(t) {
			t.Errorf("the tokens are %v", tokens[1:])
		}
	}
}

func TestSignalledParentLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		for _, cue := range []string{"form a cluster", "is killed"} {
			if story, _, err := perform(t, "1h", cue, signal); err == nil {
				t.Errorf("it succeeded despite %v:\n%s", signal, story)
			}
		}
	}
}

func TestFailingMemberFailsTheProgram(t *testing.T) {
	t.Parallel()
	if _, complaints, err := perform(t, "1ms", "", nil); err == nil || !strings.Contains(complaints, "TTL must be") {
		t.Errorf("%v: %s", err, complaints)
	}
}
