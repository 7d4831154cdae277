// Command bench measures Paddock beside etcd and ZooKeeper, and alone at scale.
// It runs on Linux. README.md has the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A system is one of those measured. Its name in lower case is its directory in member.
type system string

const (
	paddock   system = "Paddock"
	etcd      system = "etcd"
	zookeeper system = "ZooKeeper"
)

var allSystems = []system{paddock, etcd, zookeeper}

func (s system) id() string { return strings.ToLower(string(s)) }

// A suite is a set of workloads with one table.
type suite struct {
	run      func(context.Context, *bench) error
	runs     int
	duration time.Duration
}

var suites = map[string]suite{
	"compare": {compare, 3, time.Second},
	"scale":   {scale, 1, time.Second},
	"soak":    {soak, 1, 10 * time.Minute},
}

type options struct {
	suite     string
	systems   []system
	workloads *regexp.Regexp
	runs      int
	duration  time.Duration
	shrink    int

	tempDir, profileDir, docsDir string
}

func main() {
	opts, err := parseFlags(os.Args[1:])
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		err = run(ctx, opts)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) (opts options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&opts.suite, "suite", "compare", "compare, scale or soak")
	systems := flags.String("systems", "paddock,etcd,zookeeper", "the systems to compare")
	opts.workloads = new(regexp.Regexp)
	flags.TextVar(opts.workloads, "workloads", regexp.MustCompile(""), "run only the workloads whose id matches this `regexp`")
	flags.IntVar(&opts.runs, "runs", 0, "how many runs to take the median of (default 3; for scale, 1)")
	flags.DurationVar(&opts.duration, "duration", 0, "how long to measure each load (default 1s; for soak, 10m in all)")
	flags.IntVar(&opts.shrink, "shrink", 1, "divide the numbers of nodes, sessions and so on by this, for a smoke run")
	flags.StringVar(&opts.tempDir, "dir", os.TempDir(), "where the members keep their data: a real disk, so that fsync costs what it should")
	flags.StringVar(&opts.profileDir, "profile", "", "write CPU, allocation and heap profiles of each Paddock member to this `directory`")
	flags.StringVar(&opts.docsDir, "docs", "", "write the table to performance.md, and the chart to performance.svg, in this `directory`")
	_ = flags.Parse(args) // exits on an error

	suite, ok := suites[opts.suite]
	switch {
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case !ok:
		return opts, fmt.Errorf("-suite %q is not compare, scale or soak", opts.suite)
	case opts.runs < 0 || opts.duration < 0 || opts.shrink < 1:
		return opts, errors.New("-runs, -duration and -shrink must be positive")
	}
	opts.runs, opts.duration = cmp.Or(opts.runs, suite.runs), cmp.Or(opts.duration, suite.duration)
	for name := range strings.SplitSeq(*systems, ",") {
		i := slices.IndexFunc(allSystems, func(s system) bool { return s.id() == name })
		if i < 0 || slices.Contains(opts.systems, allSystems[i]) {
			return opts, fmt.Errorf("-systems takes paddock, etcd and zookeeper, once each, not %q", name)
		}
		opts.systems = append(opts.systems, allSystems[i])
	}
	if opts.suite != "compare" {
		opts.systems = []system{paddock}
	}
	if opts.profileDir != "" {
		opts.profileDir, err = filepath.Abs(opts.profileDir)
	}
	return opts, err
}

func run(ctx context.Context, opts options) (err error) {
	b := &bench{options: opts}
	defer func() { err = errors.Join(err, b.close()) }()
	if err := b.prepare(ctx); err != nil {
		return err
	}
	err = suites[opts.suite].run(ctx, b)
	if len(b.table.rows) > 0 {
		fmt.Print(b.table.markdown())
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err != nil || len(b.failures) > 0:
		return errors.Join(append(b.failures, err)...)
	case len(b.table.rows) == 0:
		return fmt.Errorf("no workload matches %q; README.md lists them", opts.workloads)
	case opts.docsDir != "":
		return publish(opts, &b.table)
	}
	return nil
}
