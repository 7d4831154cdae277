package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/paddock/paddock/internal/wire"
)

func FuzzValuesRoundTripAndNoOtherLengthDecodes(f *testing.F) {
	f.Add(byte(0), uint64(0), int64(0), []byte{})
	f.Add(byte(255), uint64(math.MaxUint64), int64(math.MinInt64), make([]byte, 128))
	f.Add(byte(1), uint64(128), int64(math.MaxInt64), []byte("text"))
	f.Add(byte(1), uint64(127), int64(-1), []byte{0})
	f.Fuzz(func(t *testing.T, b byte, unsigned uint64, signed int64, text []byte) {
		encoded := wire.AppendBytes(binary.AppendVarint(wire.AppendUints([]byte{b}, unsigned), signed), text)
		for length := range len(encoded) + 2 {
			r := wire.NewReader(append(encoded, 0)[:length])
			gotByte, gotUnsigned, gotSigned, gotText := r.Byte(), r.Uint(), r.Int(), r.Bytes()
			if err := r.End(); length != len(encoded) {
				if !errors.Is(err, wire.ErrMalformed) {
					t.Fatalf("%d of %d bytes gave %v", length, len(encoded), err)
				}
			} else if err != nil || gotByte != b || gotUnsigned != unsigned || gotSigned != signed || !bytes.Equal(gotText, text) {
				t.Fatalf("got %v, %v, %v, %q, %v", gotByte, gotUnsigned, gotSigned, gotText, err)
			}
		}
	})
}

func TestReaderYieldsNothingAfterAFailure(t *testing.T) {
	for name, input := range map[string][]byte{
		"a count past the end":     wire.AppendUints(nil, math.MaxUint64, 1, 1),
		"a number of over 64 bits": append(bytes.Repeat([]byte{0xff}, 10), 1, 1),
	} {
		r := wire.NewReader(input)
		if r.Count() != 0 || r.More() || r.Byte() != 0 || r.Uint() != 0 || len(r.Rest()) != 0 || !errors.Is(r.Err(), wire.ErrMalformed) {
			t.Errorf("reading went on after %s", name)
		}
	}
}

func TestAppendingToBytesLeavesWhatFollows(t *testing.T) {
	r := wire.NewReader(append(wire.AppendBytes(nil, "first"), "rest"...))
	_ = append(r.Bytes(), 'x')
	if rest := r.Rest(); string(rest) != "rest" || r.End() != nil {
		t.Errorf("got %q, %v", rest, r.Err())
	}
}
