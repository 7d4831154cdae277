//go:build unix

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

// With these set, the test binary is an application that embeds a member.
const (
	nameVariable  = "FAULTTEST_NAME"
	dirVariable   = "FAULTTEST_DIR"
	peersVariable = "FAULTTEST_PEERS"
)

// The application prints a line for each of these, with a number.
const (
	saidWrote  = "wrote"  // a write, with this id, was acknowledged
	saidHolds  = "holds"  // the first write under this token was
	saidFenced = "fenced" // a write under this token was refused
)

const (
	writesPath  = "/mounted/writes"
	guardedPath = "/guarded"
)

func TestMain(m *testing.M) {
	if name := os.Getenv(nameVariable); name != "" {
		runApplication(name)
		return
	}
	m.Run()
}

func configOf(name, dir, peers string) engine.Config {
	return engine.Config{Name: name, Dir: dir, Peers: must(engine.ParsePeers(peers)), Secret: "a secret that only these processes share"}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// runApplication lasts until its input ends, and so no longer than the test.
func runApplication(name string) {
	e := must(engine.Open(configOf(name, os.Getenv(dirVariable), os.Getenv(peersVariable))))
	go writeForever(e)
	go holdCarelessly(e)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func writeForever(e *engine.Engine) {
	ctx := context.Background()
	if err := e.Mount(ctx, "/mounted"); err != nil {
		log.Fatal(err)
	}
	for id := uint64(os.Getpid()) << 32; ; id++ {
		must(e.Multi(ctx, appendNumber(writesPath, id)))
		fmt.Println(saidWrote, id)
		time.Sleep(2 * time.Millisecond)
	}
}

// holdCarelessly never looks at its grant's context: only the guard stops it.
func holdCarelessly(e *engine.Engine) {
	ctx := context.Background()
	for {
		s := must(e.NewSession(ctx, session.TTL(2*shortTTL)))
		grant, err := lock.NewMutex(s, "/lock").Lock(ctx)
		for first := true; err == nil; first = false {
			_, err = e.Multi(ctx, grant.Guard(), appendNumber(guardedPath, grant.Token()))
			if errors.Is(err, tree.ErrFenced) {
				fmt.Println(saidFenced, grant.Token())
			} else if err == nil && first {
				fmt.Println(saidHolds, grant.Token())
			}
			time.Sleep(2 * time.Millisecond)
		}
		if !isAny(err, tree.ErrFenced, session.ErrExpired, lock.ErrLost) {
			log.Fatal(err)
		}
		_ = s.Close(ctx)
	}
}

func appendNumber(path string, n uint64) tree.Op {
	return tree.Create(path+"/", strconv.AppendUint(nil, n, 10), tree.Sequential(), tree.Parents())
}
