package replication

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/replication/internal/peer"
)

// serve answers calls until the member stops.
func (m *mesh) serve() {
	n := m.node
	var unproved strangers
	pause := backoff.Backoff{First: 5 * time.Millisecond, Limit: time.Second}
	for m.listener != nil && n.ctx.Err() == nil {
		raw, err := m.listener.Accept()
		if err != nil {
			if pause.Wait(n.ctx, nil) {
				m.noteTrouble(n.config.Listen, "paddock: cannot accept connections", err)
			}
			continue
		}
		pause.Reset()
		proved := unproved.add(raw)
		answering := n.crew.Go(func() {
			conn, call, err := m.hear(raw)
			proved()
			if err == nil {
				err = m.answer(conn, call)
			}
			// One that connects and says nothing is a health check.
			if n.ctx.Err() == nil && err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
				host, _, _ := net.SplitHostPort(raw.RemoteAddr().String())
				m.noteTrouble(host, "paddock: refused a connection", err)
			}
		})
		if !answering {
			proved()
			_ = raw.Close()
		}
	}
}

func (m *mesh) hear(raw net.Conn) (*peer.Conn, greeting, error) {
	conn, err := peer.Server(m.node.ctx, raw, m.node.config.TLS)
	if err != nil {
		return nil, greeting{}, err
	}
	call, err := receiveGreeting(conn)
	if err != nil {
		conn.Close()
	}
	return conn, call, err
}

// answer serves a caller that has proved itself, and closes the connection.
func (m *mesh) answer(conn *peer.Conn, call greeting) error {
	defer conn.Close()
	n := m.node
	refused, reason := m.judge(call)
	answer := n.greeting()
	if refused == refusedStranger {
		answer = greeting{Format: answer.Format, From: Member{Name: answer.From.Name}, Cluster: answer.Cluster}
	}
	answer.Refusal, answer.Reason = refused, reason
	if n.ctx.Err() != nil {
		return nil
	}
	err := answer.send(conn)
	// After the answer, so that the caller learns it too. One with a member's name
	// is only its ghost, from before a recovery.
	if _, member := n.roster().named(call.From.Name); !member {
		n.noteCluster(call)
	}
	switch {
	case refused == refusedStranger || refused == refusedNameInUse:
		return errors.New(reason)
	case refused != "" || err != nil:
		return nil
	case call.Purpose == toLink:
		m.link(call.From.ID).carry(conn, call.From, false)
	case call.Purpose == toTransfer:
		if err := n.receiveTransfer(conn); err != nil && !errors.Is(err, ErrNoShard) {
			return fmt.Errorf("a snapshot from %s: %w", call.From.Name, err)
		}
	}
	return nil
}

func (m *mesh) judge(call greeting) (refusal, string) {
	n := m.node
	own := n.greeting()
	if reason := strangeness(call, own); reason != "" {
		return refusedStranger, reason
	}
	if call.Cluster != 0 && own.Cluster != 0 {
		n.learn(call.Roster)
	}
	if !n.settled.Load() {
		m.noteCaller(call)
	}
	switch {
	case call.Purpose == toMeet:
		return "", ""
	case !n.settled.Load():
		return refusedForNow, n.Name() + " has not joined a cluster yet"
	case call.Purpose == toJoin:
		return n.admit(call.From)
	case call.Cluster == 0 || n.roster().forgot(call.From.ID):
		return refusedForNow, call.From.Name + " is no member"
	case m.rivalled(call.From):
		return refusedNameInUse, fmt.Sprintf("%s is running from another copy of this directory", call.From.Name)
	}
	// A caller that the roster shows to be an old copy stops when it reads that.
	if known, _ := n.roster().member(call.From.ID); known.Run.supersedes(call.From.Run) {
		return refusedForNow, call.From.Name + " has run since"
	}
	return "", ""
}

// A greetingDigest is the part of a greeting that founding depends on.
type greetingDigest struct {
	run     Run
	cluster uint64
}

// noteCaller cuts short the wait between tries at settling, when a caller is new
// or has changed.
func (m *mesh) noteCaller(call greeting) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if digest := (greetingDigest{call.From.Run, call.Cluster}); m.heardOf[call.From.Name] != digest {
		m.heardOf[call.From.Name] = digest
		m.news.Ring()
	}
}
