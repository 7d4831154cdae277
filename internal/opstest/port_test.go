package opstest

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/testkit"
)

func underEachSecurity(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	for name, security := range map[string]credentials{"TLS": withSecret(secret), "Insecure": inPlainText} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 2)
			s.configure(security)
			test(t, s)
		})
	}
}

func dial(t *testing.T, addr string) *net.TCPConn {
	t.Helper()
	conn := testkit.Must(net.Dial("tcp", addr))(t)
	t.Cleanup(func() { _ = conn.Close() })
	testkit.OK(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	return conn.(*net.TCPConn)
}

// checkHangsUp wants the member to close a connection, having said no more than
// that it refuses.
func checkHangsUp(t *testing.T, conn net.Conn) {
	t.Helper()
	said, err := io.ReadAll(conn)
	const longestRefusal = 7 // a TLS alert
	if errors.Is(err, os.ErrDeadlineExceeded) || len(said) > longestRefusal {
		t.Fatalf("the member said %q, and then: %v", said, err)
	}
}

func greetingFrame(payload string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{'P'}, uint32(len(payload))), payload...)
}

func TestGarbageOnThePeerPortHasNoEffect(t *testing.T) {
	underEachSecurity(t, func(t *testing.T, s *site) {
		log := keepLog(&s.configs[0])
		j := s.found()
		held := newTenant(t, s.engines[0])
		garbage := [][]byte{
			[]byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n"), []byte("P\xff\xff\xff\xff"), []byte("m\x00\x00\x00\x01\x0c"),
			[]byte("\x16\x03\x01\xff\xff"), make([]byte, 1<<20),
			greetingFrame(""), greetingFrame("null"), greetingFrame(`{"Format":1,"From":7}`),
			greetingFrame(strings.Repeat("[", 1<<20)), greetingFrame(`{"Format":1}`)[:9],
		}
		chance := rand.NewChaCha8([32]byte{})
		for size := range 100 {
			noise := make([]byte, size*size)
			_, _ = chance.Read(noise)
			garbage = append(garbage, noise)
		}
		for _, junk := range garbage {
			conn := dial(t, s.addr(0))
			_, _ = io.Copy(conn, bytes.NewReader(junk)) // the member may hang up first
			_ = conn.CloseWrite()
			checkHangsUp(t, conn)
		}
		log.await(t, "refused a connection")
		j.resume(t, s.engines...)
		held.checkAlive(t, s.engines[1])
		awaitMembers(t, s.engines[0], "a", "b")
	})
}

func TestCallerWithoutTheSecretGetsNoAnswerToItsGreeting(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.found()
	for _, certificates := range [][]tls.Certificate{nil, {*certify(t, nil)}} {
		conn := tls.Client(dial(t, s.addr(0)), &tls.Config{InsecureSkipVerify: true, Certificates: certificates})
		_, _ = conn.Write(greetingFrame(`{"Format":1,"Purpose":"join","To":"a","From":{"Name":"o","Role":"observer","Disk":1}}`))
		checkHangsUp(t, conn)
	}
	awaitMembers(t, s.engines[0], "a")
}

func TestSilentCallerIsDroppedAndDoesNotHoldUpClose(t *testing.T) {
	underEachSecurity(t, func(t *testing.T, s *site) {
		j := s.found()
		checkHangsUp(t, dial(t, s.addr(0)))
		silent := dial(t, s.addr(0))
		j.resume(t, s.engines...)
		s.stop(0)
		checkHangsUp(t, silent)
	})
}

// The flood is of connections that say nothing, each made anew when it is dropped.
func TestMemberJoinsThroughAFlood(t *testing.T) {
	underEachSecurity(t, func(t *testing.T, s *site) {
		j := s.found()
		held := newTenant(t, s.engines[0])
		const callers = 250
		var (
			flood sync.WaitGroup
			calls atomic.Int32
		)
		ctx, ebb := context.WithCancel(t.Context())
		defer flood.Wait()
		defer ebb()
		for i := range callers * len(s.engines) {
			flood.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(moment) {
					if conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.addr(i%len(s.engines))); err == nil {
						calls.Add(1)
						release := context.AfterFunc(ctx, func() { _ = conn.Close() })
						_, _ = io.Copy(io.Discard, conn)
						release()
						_ = conn.Close()
					}
				}
			})
		}
		testkit.Eventually(t, "the flood is up", func() bool { return int(calls.Load()) >= callers*len(s.engines) })
		j.resume(t, s.engines...)
		j.resume(t, open(t, s.observer("o")))
		held.checkAlive(t, s.engines[1])
	})
}

func TestRefusalOfAnotherClusterNamesNoOtherMember(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.configure(inPlainText)
	s.found()
	conn := dial(t, s.addr(0))
	testkit.Must(conn.Write(greetingFrame(`{"Format":1,"Purpose":"link","To":"a","Cluster":2,"From":{"ID":2,"Name":"x"}}`)))(t)
	if said := string(testkit.Must(io.ReadAll(conn))(t)); !strings.Contains(said, "another cluster") || strings.Contains(said, s.addr(1)) {
		t.Fatalf("the member said %q", said)
	}
}
