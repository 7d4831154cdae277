package memnet_test

import (
	"context"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/memnet"
	"github.com/paddock/paddock/internal/testkit"
)

// connected runs a test in a bubble, with a connection from host "a" to host "b".
func connected(t *testing.T, test func(t *testing.T, n *memnet.Network, a, b net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		n, accepted := memnet.New(), make(chan net.Conn)
		listener := testkit.Must(n.Listen("b"))(t)
		go func() {
			conn, _ := listener.Accept()
			accepted <- conn
		}()
		a := testkit.Must(n.Dial(t.Context(), "a", "b"))(t)
		test(t, n, a, <-accepted)
	})
}

func readByte(from net.Conn) error {
	_ = from.SetReadDeadline(time.Now().Add(time.Minute))
	_, err := from.Read(make([]byte, 1))
	return err
}

func TestCutHoldsUpOneDirectionUntilHeal(t *testing.T) {
	connected(t, func(t *testing.T, n *memnet.Network, a, b net.Conn) {
		n.Cut("a", "b")
		testkit.Must(a.Write([]byte{1}))(t)
		testkit.Must(b.Write([]byte{2}))(t)
		testkit.OK(t, readByte(a))
		testkit.OK(t, a.Close())
		testkit.Is(t, readByte(b), os.ErrDeadlineExceeded)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := n.Dial(ctx, "b", "a")
		testkit.Is(t, err, context.DeadlineExceeded)

		n.Heal()
		testkit.OK(t, readByte(b))
		testkit.Is(t, readByte(b), io.EOF)
	})
}

func TestWeatherDelaysAndLosesButKeepsOrder(t *testing.T) {
	connected(t, func(t *testing.T, n *memnet.Network, a, b net.Conn) {
		n.SetWeather(memnet.Weather{Delay: time.Second, Loss: 0.5})
		start := time.Now()
		for i := range byte(200) {
			testkit.Must(a.Write([]byte{i}))(t)
		}
		testkit.OK(t, a.Close())
		got := testkit.Must(io.ReadAll(b))(t)
		if len(got) < 40 || len(got) > 160 || !slices.IsSorted(got) {
			t.Errorf("got %v; want about half of 0 to 199, in order", got)
		}
		if took := time.Since(start); took < time.Second/2 || took > time.Second {
			t.Errorf("they took %v; want nearly a second", took)
		}
	})
}

func TestWriterWaitsForASlowReader(t *testing.T) {
	connected(t, func(t *testing.T, _ *memnet.Network, a, b net.Conn) {
		flood := make([]byte, 8<<20)
		testkit.Must(a.Write(flood))(t)
		testkit.OK(t, a.SetWriteDeadline(time.Now().Add(time.Second)))
		_, err := a.Write([]byte{1})
		testkit.Is(t, err, os.ErrDeadlineExceeded)

		testkit.Must(io.ReadFull(b, flood))(t)
		testkit.OK(t, a.SetWriteDeadline(time.Time{}))
		testkit.Must(a.Write([]byte{1}))(t)
	})
}

func TestAddressHasOneListener(t *testing.T) {
	n := memnet.New()
	listener := testkit.Must(n.Listen("b"))(t)
	if _, err := n.Listen("b"); err == nil {
		t.Error("two listen at one address")
	}
	testkit.OK(t, listener.Close())
	if _, err := n.Dial(t.Context(), "a", "b"); err == nil {
		t.Error("a closed listener took a call")
	}
	testkit.Must(n.Listen("b"))(t)
}
