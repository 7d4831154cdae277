package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Setup is a member's one argument, as JSON.
type Setup struct {
	Name, Dir string
	Addr      string            // for its peers; for ZooKeeper, the server's client address
	Peers     map[string]string // the voters, by name; none for a lone member
	Secret    string
}

// A Request asks a member for one job. Each job reads the fields that it needs.
type Request struct {
	Job  string
	Path string
	Keys Keys
	N    int // how many of whatever the job is about

	Connections int // for a system that has clients, how many to spread calls over

	// Callers is the number on all members together. If Parts members share
	// them, this one runs those whose number is Part, modulo Parts.
	Callers, Part, Parts int

	// The load is measured for Duration, after a lead-in of a quarter of that.
	// Members that share a load agree on From, when the lead-in ends.
	Duration time.Duration
	From     time.Time
}

// A Result answers a Request.
type Result struct {
	Status  Status
	Tally   Tally
	Figures []Figure
	Err     string
}

// A Job is something that a member does on request.
type Job[S System] func(context.Context, S, Request) (Result, error)

// Jobs returns the jobs that work on every system, by name.
func Jobs[S System]() map[string]Job[S] {
	jobs := make(map[string]Job[S])
	for name, job := range map[string]Job[System]{
		"status": status, "fill": Fill, "write": Write, "first-write": firstWrite,
		"read": Read, "local-read": localRead, "lock": Lock, "fan-out": FanOut,
	} {
		jobs[name] = func(ctx context.Context, s S, r Request) (Result, error) { return job(ctx, s, r) }
	}
	return jobs
}

// Main opens the system, and answers the requests on standard input, one at a
// time, until that ends.
func Main[S System](open func(Setup) (S, error), jobs map[string]Job[S]) {
	if err := serve(open, jobs); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve[S System](open func(Setup) (S, error), jobs map[string]Job[S]) error {
	var setup Setup
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &setup) != nil {
		return errors.New("this program is started by the benchmark: run `go run .` in bench")
	}
	system, err := open(setup)
	if err != nil {
		return err
	}
	requests, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request Request
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return system.Close()
		} else if err != nil {
			return err
		}
		job, ok := jobs[request.Job]
		if !ok {
			return fmt.Errorf("no job is named %q", request.Job)
		}
		result, err := job(context.Background(), system, request)
		if err != nil {
			result = Result{Err: err.Error()}
		}
		if err := results.Encode(result); err != nil {
			return err
		}
	}
}

func status(ctx context.Context, s System, _ Request) (Result, error) {
	status, err := s.Status(ctx)
	return Result{Status: status}, err
}
