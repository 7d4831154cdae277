// Package memnet is a network in memory that can be cut, slow and lossy.
package memnet

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/notify"
)

// A Network joins hosts, each known by its one address.
type Network struct {
	mu        sync.Mutex
	listeners map[string]*listener
	cuts      map[path]bool
	weather   Weather
	changed   notify.Broadcast // the cuts have
}

type path struct{ from, to string }

// Weather is what befalls every write on the network.
type Weather struct {
	// Delay is the longest that a write is held up. Each connection keeps its order.
	Delay time.Duration
	// Loss is the chance that a write vanishes. TCP loses nothing from the middle
	// of a stream, but a member's writes are whole frames, so this stands for
	// what goes missing when connections break.
	Loss float64
}

// New returns a Network with no faults.
func New() *Network { return &Network{listeners: map[string]*listener{}, cuts: map[path]bool{}} }

// Cut holds up all that one host sends to another, as TCP would, until Heal.
func (n *Network) Cut(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[path{from, to}] = true
}

// SetWeather applies to later writes.
func (n *Network) SetWeather(weather Weather) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.weather = weather
}

// Heal ends all cuts and bad weather.
func (n *Network) Heal() {
	n.mu.Lock()
	clear(n.cuts)
	n.weather = Weather{}
	n.mu.Unlock()
	n.changed.Notify()
}

func (n *Network) isCut(p path) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cuts[p]
}

func (n *Network) fate() (delay time.Duration, lost bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return rand.N(n.weather.Delay + 1), rand.Float64() < n.weather.Loss
}

// Listen takes an address.
func (n *Network) Listen(addr string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[addr] != nil {
		return nil, &net.OpError{Op: "listen", Net: "memory", Addr: address(addr), Err: errors.New("address already in use")}
	}
	l := &listener{network: n, addr: addr, calls: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners[addr] = l
	return l, nil
}

// Dial connects one host to another, once nothing is cut between them.
func (n *Network) Dial(ctx context.Context, from, to string) (net.Conn, error) {
	fail := func(err error) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Net: "memory", Addr: address(to), Err: err}
	}
	for {
		healed := n.changed.Next()
		if !n.isCut(path{from, to}) && !n.isCut(path{to, from}) {
			break
		}
		select {
		case <-healed:
		case <-ctx.Done():
			return fail(ctx.Err())
		}
	}
	n.mu.Lock()
	l := n.listeners[to]
	n.mu.Unlock()
	if l == nil {
		return fail(errRefused)
	}
	there, back := &pipe{network: n, path: path{from, to}}, &pipe{network: n, path: path{to, from}}
	select {
	case l.calls <- &conn{in: there, out: back}:
		return &conn{in: back, out: there}, nil
	case <-l.closed:
		return fail(errRefused)
	case <-ctx.Done():
		return fail(ctx.Err())
	}
}

var errRefused = errors.New("connection refused")

type listener struct {
	network *Network
	addr    string
	calls   chan net.Conn
	closed  chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case call := <-l.calls:
		return call, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.addr] == l {
		delete(l.network.listeners, l.addr)
		close(l.closed)
	}
	return nil
}

func (l *listener) Addr() net.Addr { return address(l.addr) }

type address string

func (address) Network() string  { return "memory" }
func (a address) String() string { return string(a) }
