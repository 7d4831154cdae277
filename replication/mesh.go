package replication

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/replication/internal/peer"
)

// A mesh is a member's dealings with the others. This file has the calls that
// it makes, answer.go those that it takes, and link.go the ones that last.
type mesh struct {
	node     *Node
	listener net.Listener // nil for a lone member
	news     notify.Bell  // a caller had something new to say of founding
	links    atomic.Pointer[map[MemberID]*link]
	serial   atomic.Uint64 // numbers the links' connections

	mu       sync.Mutex
	troubles map[string]string // why each peer was last out of reach, by name
	heardOf  map[string]greetingDigest
}

func newMesh(n *Node) *mesh {
	m := &mesh{
		node: n, news: notify.NewBell(),
		troubles: map[string]string{}, heardOf: map[string]greetingDigest{},
	}
	m.links.Store(&map[MemberID]*link{})
	return m
}

func (m *mesh) listen() (err error) {
	if config := m.node.config; config.Listen != "" {
		if m.listener, err = config.Sandbox.Listen(config.Listen); err != nil {
			return fmt.Errorf("paddock: %w", err)
		}
	}
	return nil
}

// close leaves the connections to the member's context.
func (m *mesh) close() {
	if m.listener != nil {
		_ = m.listener.Close()
	}
}

const dialTimeout = 2 * time.Second

func dialTCP(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// A contact is a name and the addresses at which it may be found.
type contact struct {
	name  string
	addrs []string
}

// contact prefers this member's own configuration to what others have said.
func (m *mesh) contact(name string) contact {
	addrs := []string{m.node.config.Peers[name]}
	if member, known := m.node.roster().named(name); known {
		if session := m.session(member.ID); session != nil {
			addrs = append(addrs, session.peer.Addr)
		}
		addrs = append(addrs, member.Addr)
	}
	c := contact{name: name}
	for _, addr := range addrs {
		if addr != "" && !slices.Contains(c.addrs, addr) {
			c.addrs = append(c.addrs, addr)
		}
	}
	return c
}

func (m *mesh) callMember(ctx context.Context, id MemberID, why purpose) (*peer.Conn, greeting, error) {
	member, known := m.node.roster().member(id)
	if !known {
		return nil, greeting{}, ErrNoMember
	}
	conn, answer, err := m.call(ctx, m.contact(member.Name), why)
	if err == nil && answer.From.ID != id {
		conn.Close()
		return nil, answer, fmt.Errorf("%s has been replaced", member.Name)
	}
	return conn, answer, err
}

// ask is call for the sake of the answer alone.
func (m *mesh) ask(ctx context.Context, name string, why purpose) (greeting, error) {
	conn, answer, err := m.call(ctx, m.contact(name), why)
	if err == nil {
		conn.Close()
	}
	return answer, err
}

// call connects and exchanges greetings. A refusal comes with the answer too.
func (m *mesh) call(ctx context.Context, to contact, why purpose) (conn *peer.Conn, answer greeting, err error) {
	err = fmt.Errorf("no address is known for %s", to.name)
	for i, addr := range to.addrs {
		var failure error
		if conn, answer, failure = m.callAt(ctx, to.name, addr, why); i == 0 || answer.From.Name == to.name {
			err = failure
		}
		if answer.From.Name == to.name {
			break
		}
	}
	if ctx.Err() == nil {
		m.noteOutcome(to.name, answer, err)
	}
	return conn, answer, err
}

func (m *mesh) callAt(ctx context.Context, name, addr string, why purpose) (*peer.Conn, greeting, error) {
	n := m.node
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	raw, err := n.config.Sandbox.Dial(dialing, addr)
	cancel()
	if err != nil {
		return nil, greeting{}, err
	}
	conn, err := peer.Client(ctx, raw, addr, n.config.TLS)
	if err != nil {
		return nil, greeting{}, noGreeting(addr, err)
	}
	call := n.greeting()
	call.Purpose, call.To = why, name
	var answer greeting
	if err = call.send(conn); err == nil {
		answer, err = receiveGreeting(conn)
	}
	if err != nil {
		conn.Close()
		return nil, greeting{}, noGreeting(addr, err)
	}
	if answer.Cluster == call.Cluster && call.Cluster != 0 {
		n.learn(answer.Roster)
	}
	if answer.Refusal == "" {
		return conn, answer, nil
	}
	conn.Close()
	if answer.Refusal == refusedNameInUse {
		n.stop(fmt.Errorf("%w: %s", ErrNameInUse, answer.Reason))
	}
	return nil, answer, errors.New(answer.Reason)
}

func noGreeting(addr string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("%s hung up; it has stopped or, if this lasts, only one of the two is Insecure", addr)
	}
	return fmt.Errorf("no greeting from %s: %w", addr, err)
}

// noteOutcome keeps what is known of a peer up to date.
func (m *mesh) noteOutcome(name string, answer greeting, err error) {
	if answer.Refusal == refusedForNow {
		err = nil
	}
	m.noteTrouble(name, "paddock: cannot reach a peer", err)
	if answer.From.Name == name {
		m.node.noteCluster(answer)
	}
}

// maxTroubles bounds what strangers can make the member remember.
const maxTroubles = 1024

// noteTrouble logs a failure with a peer, unless it is the same as the last.
func (m *mesh) noteTrouble(who, message string, err error) {
	m.mu.Lock()
	if len(m.troubles) >= maxTroubles {
		clear(m.troubles)
	}
	last := m.troubles[who]
	if delete(m.troubles, who); err != nil {
		m.troubles[who] = withoutPorts(err)
	}
	fresh := err != nil && m.troubles[who] != last
	m.mu.Unlock()
	if fresh {
		level := slog.LevelWarn
		if errors.Is(err, syscall.ECONNREFUSED) {
			level = slog.LevelInfo // it is starting or closing, as in every deploy
		}
		m.node.log.Log(m.node.ctx, level, message, "peer", who, "error", err)
	}
}

// withoutPorts leaves out the part of an error that differs with each connection.
func withoutPorts(err error) string {
	var failure *net.OpError
	if errors.As(err, &failure) && failure.Source != nil {
		return failure.Op + ": " + failure.Err.Error()
	}
	return err.Error()
}

func (m *mesh) trouble(name string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.troubles[name]
}
