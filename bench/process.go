package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/bench/internal/load"
)

// jobTimeout, on top of twice a job's duration, turns a hang into a failure.
const jobTimeout = 3 * time.Minute

// A process is a child of the driver. It does not outlive it, however that ends.
type process struct {
	cmd      *exec.Cmd
	log      string
	requests *json.Encoder
	results  *json.Decoder
}

// spawn starts a program in dir, with its standard error in a log there.
func spawn(dir, name, program string, args ...string) (*process, error) {
	log, err := os.Create(filepath.Join(dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, log
	// In a group of its own, it leaves an interrupt to the driver.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{cmd, log.Name(), json.NewEncoder(stdin), json.NewDecoder(stdout)}, cmd.Start()
}

// ask has the process do a job. If the context ends first, the process is killed.
func (p *process) ask(ctx context.Context, request load.Request) (load.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout+2*request.Duration)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })()
	var result load.Result
	err := p.requests.Encode(request)
	if err == nil {
		err = p.results.Decode(&result)
	}
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case err != nil:
		err = fmt.Errorf("the member is gone (%w)%s", err, p.lastWords())
	case result.Err != "":
		err = errors.New(result.Err)
	default:
		return result, nil
	}
	return result, fmt.Errorf("%s: %w", request.Job, err)
}

// lastWords returns the log from its first panic, or else its end.
func (p *process) lastWords() string {
	const most = 3000
	log, _ := os.ReadFile(p.log)
	if at := bytes.Index(log, []byte("panic: ")); at >= 0 {
		return "\n" + string(log[at:min(at+most, len(log))])
	}
	return "\n" + string(log[max(len(log)-most, 0):])
}

// kill is kill -9, and returns when the process is gone.
func (p *process) kill() {
	if p != nil && p.cmd.ProcessState == nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
}

// freeze is SIGSTOP, and returns when the process has stopped.
func (p *process) freeze() error {
	if err := p.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	return err
}

// usage is what a process has of the machine.
type usage struct {
	cpu      time.Duration // since it started
	resident float64       // bytes
}

func (p *process) usage() (usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		return usage{}, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	field := func(number int) int { // as proc(5) counts them
		n, _ := strconv.Atoi(fields[number-3])
		return n
	}
	const tick = 10 * time.Millisecond
	return usage{time.Duration(field(14)+field(15)) * tick, float64(field(24) * os.Getpagesize())}, nil
}
