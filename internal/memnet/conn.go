package memnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/notify"
)

// A pipe is one direction of a connection.
type pipe struct {
	network *Network
	path    path
	changed notify.Broadcast

	mu                          sync.Mutex
	parcels                     []parcel
	buffered                    int
	readDeadline, writeDeadline time.Time
	readerLeft, writerLeft      bool
}

type parcel struct {
	data []byte
	due  time.Time
}

// window is how much may be on its way before a writer waits.
const window = 4 << 20

// await calls try, under the lock, until it is done or the deadline has passed.
// try may name a time at which to ask it again.
func (p *pipe) await(deadline *time.Time, try func() (done bool, again time.Time)) error {
	for {
		changed, healed := p.changed.Next(), p.network.changed.Next()
		p.mu.Lock()
		done, again := try()
		limit := *deadline
		p.mu.Unlock()
		if done {
			p.changed.Notify()
			return nil
		}
		if !limit.IsZero() && !time.Now().Before(limit) {
			return os.ErrDeadlineExceeded
		}
		if again.IsZero() || !limit.IsZero() && limit.Before(again) {
			again = limit
		}
		var timeout <-chan time.Time
		if !again.IsZero() {
			timeout = time.After(time.Until(again))
		}
		select {
		case <-changed:
		case <-healed:
		case <-timeout:
		}
	}
}

func (p *pipe) edit(change func()) {
	p.mu.Lock()
	change()
	p.mu.Unlock()
	p.changed.Notify()
}

type conn struct{ in, out *pipe }

func (c *conn) Read(b []byte) (n int, err error) {
	p := c.in
	timeout := p.await(&p.readDeadline, func() (done bool, again time.Time) {
		switch {
		case p.readerLeft:
			err = net.ErrClosed
		case p.network.isCut(p.path):
			return false, again
		case len(p.parcels) == 0 && p.writerLeft:
			err = io.EOF
		case len(p.parcels) == 0:
			return false, again
		case time.Now().Before(p.parcels[0].due):
			return false, p.parcels[0].due
		default:
			first := &p.parcels[0]
			n = copy(b, first.data)
			p.buffered -= n
			if first.data = first.data[n:]; len(first.data) == 0 {
				first.data, p.parcels = nil, p.parcels[1:]
			}
		}
		return true, again
	})
	if timeout != nil {
		return 0, timeout
	}
	return n, err
}

func (c *conn) Write(b []byte) (n int, err error) {
	p := c.out
	timeout := p.await(&p.writeDeadline, func() (done bool, again time.Time) {
		switch {
		case p.writerLeft:
			err = net.ErrClosed
		case p.readerLeft && !p.network.isCut(p.path):
			err = io.ErrClosedPipe
		case p.buffered >= window:
			return false, again
		default:
			if delay, lost := p.network.fate(); !lost {
				p.parcels = append(p.parcels, parcel{bytes.Clone(b), time.Now().Add(delay)})
				p.buffered += len(b)
			}
			n = len(b)
		}
		return true, again
	})
	if timeout != nil {
		return 0, timeout
	}
	return n, err
}

func (c *conn) Close() error {
	c.in.edit(func() { c.in.readerLeft = true })
	c.out.edit(func() { c.out.writerLeft = true })
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.edit(func() { c.in.readDeadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.edit(func() { c.out.writeDeadline = t })
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) LocalAddr() net.Addr  { return address(c.out.path.from) }
func (c *conn) RemoteAddr() net.Addr { return address(c.out.path.to) }
