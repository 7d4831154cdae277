package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/engine"
)

// run is the parent, which tells the story, or one of the copies that it starts.
// They take orders on their standard input, and answer on their standard output.
func run() error {
	if os.Getenv("CLUSTER_MEMBER") != "" {
		return runChild()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute+*ttl, errors.New("timed out"))
	defer cancel()

	c := &cluster{ctx: ctx}
	defer c.stop()
	if err := c.start("app-0", "app-1", "app-2"); err != nil {
		return err
	}
	story(c)
	return c.err
}

// runChild lasts until its input ends, as that does if the parent is killed.
func runChild() error {
	signal.Ignore(syscall.SIGPIPE) // so that it lives to clean up
	dir := os.Getenv("CLUSTER_DIR")
	defer os.RemoveAll(dir)
	peers, err := engine.ParsePeers(os.Getenv("CLUSTER_PEERS"))
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	orders := make(chan string, 16) // with room, so that the end of input is seen during an order
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			orders <- lines.Text()
		}
		close(orders)
		cancel()
	}()
	config := engine.Config{Dir: dir, Name: os.Getenv("CLUSTER_MEMBER"), Peers: peers, Secret: os.Getenv("CLUSTER_SECRET")}
	return runMember(ctx, config, *ttl, orders)
}

// A cluster is the parent's hold on its children. After the first failure, all the
// steps of the story do nothing.
type cluster struct {
	ctx     context.Context // its end kills the children
	members []*process
	token   uint64
	err     error
}

type process struct {
	cluster   *cluster
	name, dir string
	cmd       *exec.Cmd
	orders    io.Writer
	answers   *bufio.Scanner
}

func (c *cluster) start(names ...string) error {
	peers, err := freePeers(names)
	if err != nil {
		return err
	}
	shared := append(os.Environ(), "CLUSTER_PEERS="+peers, "CLUSTER_SECRET="+rand.Text())
	for _, name := range names {
		p := &process{cluster: c, name: name}
		if err := p.start(shared); err != nil {
			return errors.Join(err, os.RemoveAll(p.dir))
		}
		c.members = append(c.members, p)
	}
	return nil
}

// freePeers picks ports below those that the system hands out for dialing, so that
// they stay free until the members listen.
func freePeers(names []string) (peers string, err error) {
	port := 20_000 + mathrand.N(10_000)
	for last := port + 100; len(names) > 0; port++ {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			peers, names = peers+fmt.Sprintf("%s=%s\n", names[0], listener.Addr()), names[1:]
			listener.Close()
		} else if port >= last {
			return "", err
		}
	}
	return peers, nil
}

func (p *process) start(env []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if p.dir, err = os.MkdirTemp("", "paddock-"+p.name+"-"); err != nil {
		return err
	}
	p.cmd = exec.CommandContext(p.cluster.ctx, self, os.Args[1:]...)
	p.cmd.Env = slices.Concat(env, []string{"CLUSTER_MEMBER=" + p.name, "CLUSTER_DIR=" + p.dir})
	p.cmd.Stderr = os.Stderr
	if p.orders, err = p.cmd.StdinPipe(); err != nil {
		return err
	}
	answers, err := p.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	p.answers = bufio.NewScanner(answers)
	return p.cmd.Start()
}

func (c *cluster) stop() {
	for _, p := range c.members {
		p.stop()
	}
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill() // these two fail if it has been stopped before
	_ = p.cmd.Wait()
	_ = os.RemoveAll(p.dir)
}

func (c *cluster) chapter(title string) {
	if c.err == nil {
		fmt.Printf("\n%s\n", title)
	}
}

func (p *process) narrate(what string) { fmt.Printf("  %s %s\n", p.name, what) }

func (p *process) kill() {
	if p.cluster.err == nil {
		p.stop()
		p.narrate("is killed")
	}
}

// do gives an order. If the process has died, the wait for its answer says so.
func (p *process) do(order string) *process {
	if p.cluster.err == nil {
		fmt.Fprintln(p.orders, order)
	}
	return p
}

// says waits for the next answer, which must begin with want, and returns the rest.
func (p *process) says(want string) string {
	c := p.cluster
	if c.err != nil {
		return ""
	}
	if !p.answers.Scan() {
		c.err = errors.Join(fmt.Errorf("%s ended before it said %q", p.name, want), context.Cause(c.ctx))
		return ""
	}
	p.narrate(p.answers.Text())
	rest, ok := strings.CutPrefix(p.answers.Text(), want)
	if !ok {
		c.err = fmt.Errorf("%s should have said %q", p.name, want)
	}
	return rest
}

func (p *process) holdsWithAHigherToken() {
	c := p.cluster
	token, _ := strconv.ParseUint(p.says("holds the lock alone, with token "), 10, 64)
	if c.err == nil && token <= c.token {
		c.err = fmt.Errorf("token %d is not above %d", token, c.token)
	}
	c.token = token
}
