package peer

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/testkit"
)

// A tape is a connection that plays back bytes, and records what is sent.
type tape struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (t *tape) Read(p []byte) (int, error)     { return t.in.Read(p) }
func (t *tape) Write(p []byte) (int, error)    { return t.out.Write(p) }
func (*tape) Close() error                     { return nil }
func (*tape) SetReadDeadline(time.Time) error  { return nil }
func (*tape) SetWriteDeadline(time.Time) error { return nil }

// FuzzFrames echoes each frame, which must give back the bytes that it came in.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("m\x00\x00\x00\x02hir\x00\x00\x00\x00"))
	f.Add([]byte("m\x00\x00\x00\x11seventeen bytes.."))
	f.Add([]byte("m\xff\xff\xff\xff"))
	f.Add([]byte("\x16\x03\x01\x00\x05hello"))
	f.Fuzz(func(t *testing.T, input []byte) {
		const limit = 16
		raw := &tape{in: bytes.NewReader(input)}
		conn := testkit.Must(Server(t.Context(), raw, nil))(t)
		defer conn.Close()
		for {
			kind, payload, err := conn.Receive(limit)
			if err != nil {
				break
			} else if len(payload) > limit {
				t.Fatalf("a frame of %d bytes got through", len(payload))
			}
			testkit.OK(t, conn.Send(kind, func(frame []byte) []byte { return append(frame, payload...) }))
		}
		if !bytes.HasPrefix(input, raw.out.Bytes()) {
			t.Fatalf("%q was echoed as %q", input, raw.out.Bytes())
		}
	})
}

func TestConnGivesUpOnAPeerThatNeitherSendsNorTakes(t *testing.T) {
	raw, other := net.Pipe()
	defer other.Close()
	conn := testkit.Must(Server(t.Context(), raw, nil))(t)
	conn.SetPatience(time.Millisecond)
	_, _, err := conn.Receive(0)
	testkit.Is(t, err, os.ErrDeadlineExceeded)
	testkit.Is(t, conn.Send('m', func(frame []byte) []byte { return frame }), os.ErrDeadlineExceeded)
	_, err = other.Read(make([]byte, 1))
	testkit.Is(t, err, io.EOF) // half a frame may have gone, so the connection is over
}

func TestConnEndsWithItsContext(t *testing.T) {
	raw, other := net.Pipe()
	defer other.Close()
	ctx, cancel := context.WithCancel(t.Context())
	conn := testkit.Must(Server(ctx, raw, nil))(t)
	conn.SetPatience(testkit.Patience)
	cancel()
	_, _, err := conn.Receive(0)
	testkit.Is(t, err, io.ErrClosedPipe)
}
