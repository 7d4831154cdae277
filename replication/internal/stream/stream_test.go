package stream

import (
	"bytes"
	"io"
	"reflect"
	"testing"

	"github.com/paddock/paddock/internal/testkit"
)

type record struct{ key, value string }

func encode(t testing.TB, streams ...[]record) []byte {
	var encoded bytes.Buffer
	w := NewWriter(&encoded)
	for _, records := range streams {
		for _, r := range records {
			testkit.OK(t, w.Put([]byte(r.key), []byte(r.value)))
		}
		testkit.OK(t, w.End())
	}
	return encoded.Bytes()
}

func decode(from io.Reader, count int) ([][]record, error) {
	r, streams := NewReader(from), make([][]record, count)
	for i := range streams {
		for key, value := range r.Records() {
			streams[i] = append(streams[i], record{string(key), string(value)})
		}
	}
	return streams, r.Err()
}

func fullBlock(key string) record { return record{key, string(make([]byte, blockSize))} }

func TestStreamsComeBackAndNothingBeyondIsRead(t *testing.T) {
	want := [][]record{{{"", ""}, {"large", string(make([]byte, 5*blockSize))}, {"k", "v"}}, nil, {fullBlock("last")}}
	from := bytes.NewReader(append(encode(t, want...), "rest"...))
	if got := testkit.Must(decode(from, len(want)))(t); !reflect.DeepEqual(got, want) || from.Len() != len("rest") {
		t.Fatalf("got %.20q, with %d bytes left", got, from.Len())
	}
}

func TestEveryCutAndFlipIsNoticed(t *testing.T) {
	whole := encode(t, []record{{"a", "1"}, {"b", "2"}}, nil, []record{{"c", "3"}})
	for at := range whole {
		_, err := decode(bytes.NewReader(whole[:at]), 3)
		testkit.Is(t, err, io.ErrUnexpectedEOF)
		for bit := range 8 {
			flipped := bytes.Clone(whole)
			flipped[at] ^= 1 << bit
			if _, err := decode(bytes.NewReader(flipped), 3); err == nil {
				t.Fatalf("bit %d of byte %d flipped unseen", bit, at)
			}
		}
	}
}

func TestMissingBlockIsNoticed(t *testing.T) {
	whole := encode(t, []record{fullBlock("a"), fullBlock("b")})
	_, err := decode(bytes.NewReader(whole[(len(whole)-headerSize)/2:]), 1)
	testkit.Is(t, err, ErrCorrupt)
}

func FuzzReader(f *testing.F) {
	f.Add(encode(f, []record{{"a", "1"}, {"", ""}}))
	f.Add(encode(f, nil))
	f.Add([]byte("\x0f\xff\xff\xff\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if streams, err := decode(bytes.NewReader(input), 1); err == nil {
			if again := testkit.Must(decode(bytes.NewReader(encode(t, streams...)), 1))(t); !reflect.DeepEqual(again, streams) {
				t.Fatalf("%q came back as %q", streams, again)
			}
		}
	})
}
