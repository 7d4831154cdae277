package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/bench/internal/load"
)

// A bench is one run of the command: its directory, its clusters and its results.
type bench struct {
	options
	dir      string
	began    time.Time
	clusters []*cluster
	table    table
	failures []error
}

// prepare builds a member for each system, so that each links only its own.
func (b *bench) prepare(ctx context.Context) (err error) {
	b.began = time.Now()
	if slices.Contains(b.systems, zookeeper) {
		if err := findZooKeeper(); err != nil {
			return err
		}
	}
	if b.profileDir != "" {
		if err := os.MkdirAll(b.profileDir, 0o755); err != nil {
			return err
		}
	}
	parent, err := filepath.Abs(b.tempDir)
	if err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp(parent, "paddock-bench-"); err != nil {
		return err
	}
	b.progress("building the members")
	args := []string{"build", "-ldflags=-w", "-o", b.dir}
	for _, s := range b.systems {
		args = append(args, "github.com/paddock/paddock/bench/member/"+s.id())
	}
	build := exec.CommandContext(ctx, "go", args...)
	build.Env = append(os.Environ(), "GOTMPDIR="+b.dir)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

func (b *bench) close() (err error) {
	for _, c := range b.clusters {
		err = errors.Join(err, c.close())
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

func (b *bench) progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%5.0fs  %s\n", time.Since(b.began).Seconds(), fmt.Sprintf(format, args...))
}

// sized applies -shrink.
func (b *bench) sized(n int) int { return max(n/b.shrink, 2) }

// newCluster starts a cluster, which lasts until it or the bench is closed.
func (b *bench) newCluster(ctx context.Context, s system, voters int) (*cluster, error) {
	dir, err := os.MkdirTemp(b.dir, s.id()+"-")
	if err != nil {
		return nil, err
	}
	c := &cluster{system: s, dir: dir, program: filepath.Join(b.dir, s.id())}
	b.clusters = append(b.clusters, c)
	if err := c.start(ctx, voters); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", s, err), c.close())
	}
	return c, nil
}

// A measurement runs a workload on a cluster.
type measurement func(context.Context, *cluster) ([]load.Figure, error)

// measure runs a workload, with profiles if they were asked for.
func (b *bench) measure(ctx context.Context, c *cluster, id string, run measurement) ([]load.Figure, error) {
	if b.profileDir == "" || c.system != paddock {
		return run(ctx, c)
	}
	roles, err := c.roles(ctx)
	if err != nil {
		return nil, err
	}
	tellAll := func(job string) (err error) {
		for _, m := range c.members {
			name := m.setup.Name
			switch m {
			case roles.leader:
				name = "leader"
			case roles.follower:
				name = "follower"
			}
			path := filepath.Join(b.profileDir, strings.ReplaceAll(id, "/", "-")+"."+name)
			_, failed := m.agent.ask(ctx, load.Request{Job: job, Path: path})
			err = errors.Join(err, failed)
		}
		return err
	}
	if err := tellAll("start-profile"); err != nil {
		return nil, err
	}
	figures, err := run(ctx, c)
	return figures, errors.Join(err, tellAll("stop-profile"))
}

// measureAfresh runs a workload on a cluster of its own.
func (b *bench) measureAfresh(ctx context.Context, s system, voters int, id string, run measurement) ([]load.Figure, error) {
	c, err := b.newCluster(ctx, s, voters)
	if err != nil {
		return nil, err
	}
	figures, err := b.measure(ctx, c, id, run)
	return figures, errors.Join(err, c.close())
}

// record enters a workload's figures in a column, or notes its failure. The other
// workloads go on, and the command fails in the end.
func (b *bench) record(id, column string, figures []load.Figure, err error) {
	if err != nil {
		b.failures = append(b.failures, fmt.Errorf("%s on %s: %w", id, column, err))
		b.progress("%-22s %-16s FAILED: %v", id, column, err)
		return
	}
	for _, figure := range figures {
		b.table.add(column, figure)
		b.progress("%-22s %-16s %-26s %s", id, column, describe(figure), figure.Name)
	}
}
