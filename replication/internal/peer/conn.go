// Package peer makes authenticated, framed connections between members.
package peer

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Kind says what a frame holds. A frame is its kind, its payload's length in
// four big-endian bytes, and the payload.
type Kind byte

const (
	headerSize = 5
	keepBuffer = 1 << 20 // larger buffers are let go after use
)

// A Conn is a connection to a member. It fails when the other side has neither
// sent nor taken a byte for longer than its patience.
type Conn struct {
	raw     net.Conn
	secured net.Conn
	in      *bufio.Reader
	inbox   []byte
	release func() bool

	patience atomic.Int64
	heard    atomic.Int64 // since opened
	opened   time.Time

	sending sync.Mutex
	outbox  []byte
}

// handshakeTimeout bounds the time that a stranger can hold a connection.
const handshakeTimeout = 5 * time.Second

// Client secures a connection that was dialed at addr; config is nil for plain
// text. The connection closes when ctx ends.
func Client(ctx context.Context, raw net.Conn, addr string, config *tls.Config) (*Conn, error) {
	if config != nil && config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	return secure(ctx, raw, config, tls.Client)
}

// Server is Client for a connection that was accepted.
func Server(ctx context.Context, raw net.Conn, config *tls.Config) (*Conn, error) {
	return secure(ctx, raw, config, tls.Server)
}

func secure(ctx context.Context, raw net.Conn, config *tls.Config, wrap func(net.Conn, *tls.Config) *tls.Conn) (*Conn, error) {
	c := &Conn{raw: raw, secured: raw, opened: time.Now()}
	c.release = context.AfterFunc(ctx, func() { _ = raw.Close() })
	c.SetPatience(handshakeTimeout)
	if config != nil {
		secured := wrap(raw, config)
		_ = raw.SetDeadline(c.opened.Add(handshakeTimeout))
		if err := secured.Handshake(); err != nil {
			c.Close()
			return nil, explain(err)
		}
		c.secured = secured
	}
	c.in = bufio.NewReaderSize(readerFunc(c.read), 32<<10)
	return c, nil
}

// explain says what a failure of TLS means for a member.
func explain(err error) error {
	var alert *net.OpError
	switch {
	case errors.As(err, &alert) && alert.Op == "remote error":
		return fmt.Errorf("the peer refused our credentials; it has a different Secret or trusts other certificates: %w", err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("the peer does not speak TLS; it is Insecure, or no member: %w", err)
	}
	return err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (c *Conn) read(p []byte) (int, error) {
	_ = c.raw.SetReadDeadline(c.deadline())
	n, err := c.secured.Read(p)
	if n > 0 {
		c.heard.Store(int64(c.Age()))
	}
	if err != nil {
		err = explain(err)
	}
	return n, err
}

func (c *Conn) deadline() time.Time { return time.Now().Add(time.Duration(c.patience.Load())) }

// SetPatience applies to reads and writes that start from now on.
func (c *Conn) SetPatience(d time.Duration) { c.patience.Store(int64(d)) }

// Age returns how long ago the connection was made.
func (c *Conn) Age() time.Duration { return time.Since(c.opened) }

// Silence returns how long ago the other side was last heard.
func (c *Conn) Silence() time.Duration { return c.Age() - time.Duration(c.heard.Load()) }

// Read reads bytes outside any frame.
func (c *Conn) Read(p []byte) (int, error) { return c.in.Read(p) }

// Write writes bytes outside any frame.
func (c *Conn) Write(p []byte) (written int, err error) {
	// In parts, so that patience measures progress and not the whole.
	for part := range slices.Chunk(p, keepBuffer) {
		_ = c.raw.SetWriteDeadline(c.deadline())
		n, err := c.secured.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// Send writes a frame whose payload fill appends. It is safe for concurrent
// use, and closes the connection if it fails.
func (c *Conn) Send(kind Kind, fill func(frame []byte) []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	frame := fill(append(c.outbox[:0], byte(kind), 0, 0, 0, 0))
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-headerSize))
	if cap(frame) <= keepBuffer {
		c.outbox = frame
	}
	_, err := c.Write(frame)
	if err != nil {
		c.Close()
	}
	return err
}

// Receive reads a frame of at most limit bytes. The payload is valid until the
// next call.
func (c *Conn) Receive(limit int) (Kind, []byte, error) {
	header, err := c.in.Peek(headerSize)
	if err != nil {
		return 0, nil, err
	}
	kind, size := Kind(header[0]), binary.BigEndian.Uint32(header[1:])
	if kind == tlsHandshakeRecord {
		return 0, nil, errors.New("the peer speaks TLS, and this member is Insecure")
	} else if uint64(size) > uint64(limit) {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	_, _ = c.in.Discard(headerSize)
	payload := slices.Grow(c.inbox[:0], int(size))[:size]
	if cap(payload) <= keepBuffer {
		c.inbox = payload
	}
	_, err = io.ReadFull(c.in, payload)
	return kind, payload, err
}

const tlsHandshakeRecord = 0x16

// Close closes the connection at once, without TLS's farewell, which can block.
func (c *Conn) Close() {
	c.release()
	_ = c.raw.Close()
}
