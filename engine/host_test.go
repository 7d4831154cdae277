package engine_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/testdata/hostlog"
	"github.com/paddock/paddock/internal/testkit"
)

// hostDirVariable turns the test binary into an application that embeds a member.
const hostDirVariable = "PADDOCK_TEST_HOST_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(hostDirVariable); dir == "" {
		goleak.VerifyTestMain(m)
	} else if err := runHost(dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runHost writes, says so, and runs until its input ends. Then it logs.
func runHost(dir string) error {
	eng, err := engine.Open(engine.Config{Dir: dir})
	if err != nil {
		return err
	}
	if _, err := eng.Put(context.Background(), "/host", []byte("acknowledged")); err != nil {
		return err
	}
	fmt.Println("serving")
	_, _ = io.Copy(io.Discard, os.Stdin)
	err = eng.Close()
	log.Print("one")
	slog.Info("two")
	return err
}

type host struct {
	*exec.Cmd
	dir    string
	input  io.Closer
	output *bufio.Reader
	stderr bytes.Buffer
}

func newHost(t *testing.T, dir, logging string) *host {
	h := &host{Cmd: exec.CommandContext(testkit.Context(t), testkit.Must(os.Executable())(t)), dir: dir}
	h.Env = append(os.Environ(), hostDirVariable+"="+dir, hostlog.Variable+"="+logging, "GOCOVERDIR="+t.TempDir())
	return h
}

func startHost(t *testing.T, logging string) *host {
	h := newHost(t, t.TempDir(), logging)
	h.Stderr = &h.stderr
	h.input, h.output = testkit.Must(h.StdinPipe())(t), bufio.NewReader(testkit.Must(h.StdoutPipe())(t))
	testkit.OK(t, h.Start())
	t.Cleanup(func() { _ = h.Wait() })
	equal(t, testkit.Must(h.output.ReadString('\n'))(t), "serving\n")
	return h
}

func TestHostKeepsItsLoggersAndStderr(t *testing.T) {
	const stamp = `\d{4}/\d\d/\d\d \d\d:\d\d:\d\d `
	for logging, want := range map[string]struct{ stdout, stderr string }{
		"default": {stderr: stamp + "one\n" + stamp + "INFO two\n"},
		"log":     {stdout: "host: one\nhost: INFO two\n"},
		"slog":    {stdout: `{.*"msg":"one"}\n{.*"msg":"two"}\n`},
	} {
		t.Run(logging, func(t *testing.T) {
			t.Parallel()
			h := startHost(t, logging)
			testkit.OK(t, h.input.Close())
			stdout := testkit.Must(io.ReadAll(h.output))(t)
			testkit.OK(t, h.Wait())
			require(t, regexp.MustCompile("^"+want.stdout+"$").Match(stdout), "stdout is %q", stdout)
			require(t, regexp.MustCompile("^"+want.stderr+"$").Match(h.stderr.Bytes()), "stderr is %q", &h.stderr)
		})
	}
}

func TestHostKeepsItsSignalsAndItsWritesSurviveThem(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	h := startHost(t, "")
	testkit.OK(t, h.Process.Signal(syscall.SIGTERM))
	equal(t, fmt.Sprint(h.Wait()), "signal: terminated")
	equal(t, string(use(t, open(t, engine.Config{Dir: h.dir})).get("/host").Data), "acknowledged")
}

func TestLoneMemberOpensNoSocket(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	h := startHost(t, "")
	descriptors := testkit.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", h.Process.Pid)))(t)
	require(t, len(descriptors) > 3, "the host has only %q open", descriptors)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		require(t, !strings.HasPrefix(target, "socket:"), "%s is a socket", descriptor)
	}
}
