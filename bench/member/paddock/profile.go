package main

import (
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/paddock/paddock/bench/internal/load"
)

var cpuProfile *os.File

// startProfile begins the profiles whose names start with r.Path. Go counts
// allocations from the start of the process, so it also writes a base for them.
func startProfile(_ context.Context, _ *system, r load.Request) (_ load.Result, err error) {
	if err := writeProfile("allocs", r.Path+".allocs-base"); err != nil {
		return load.Result{}, err
	}
	if cpuProfile, err = os.Create(r.Path + ".cpu"); err != nil {
		return load.Result{}, err
	}
	return load.Result{}, pprof.StartCPUProfile(cpuProfile)
}

func stopProfile(_ context.Context, _ *system, r load.Request) (load.Result, error) {
	if cpuProfile == nil {
		return load.Result{}, nil // the workload killed the process that had begun it
	}
	pprof.StopCPUProfile()
	err := cpuProfile.Close()
	cpuProfile = nil
	return load.Result{}, errors.Join(err, writeProfile("allocs", r.Path+".allocs"), writeProfile("heap", r.Path+".heap"))
}

func writeProfile(kind, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	runtime.GC() // these profiles are as of the last collection
	return errors.Join(pprof.Lookup(kind).WriteTo(file, 0), file.Close())
}
