// Package instance is the main function that the examples share: it opens a
// member as the command line says, runs a program on it, and closes it.
package instance

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/paddock/paddock/engine"
)

// A Program uses a member until ctx ends.
type Program func(ctx context.Context, eng *engine.Engine) error

// Main runs program until SIGINT or SIGTERM. If the program or its member fails,
// the process exits with status 1. With no flags, the member is alone and keeps nothing.
func Main(program Program) {
	dir := flag.String("dir", "", "this member's own `directory`; without one, nothing is kept")
	name := flag.String("name", "", "this member's `name` among the peers")
	peers := flag.String("peers", os.Getenv("PADDOCK_PEERS"),
		"the voters, as `name=host:port,...`, or $PADDOCK_PEERS; they share $PADDOCK_SECRET")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	eng, err := open(*dir, *name, *peers)
	if err == nil {
		err = Run(ctx, eng, program)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func open(dir, name, peerList string) (eng *engine.Engine, err error) {
	config := engine.Config{Dir: dir, InMemory: dir == "", Logger: slog.Default()}
	if name != "" || peerList != "" {
		config.Name, config.InMemory = name, false
		config.Secret = os.Getenv("PADDOCK_SECRET") // no flag, since ps would show it
		if config.Peers, err = engine.ParsePeers(peerList); err != nil {
			return nil, err
		}
	}
	return engine.Open(config)
}

// Run runs program until ctx ends or the member stops, and then closes the member.
// It returns the member's failure, or else the program's. The end of ctx is neither.
func Run(ctx context.Context, eng *engine.Engine, program Program) error {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(eng.Context(), cancel)

	err := program(running, eng)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = nil
	}
	failure := eng.Err() // before Close, which would make it ErrClosed
	return cmp.Or(failure, err, eng.Close())
}
