// Package wire holds the primitives of Paddock's binary formats: varints, and
// byte strings that follow their length.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports input that is cut short or runs on past its end.
var ErrMalformed = errors.New("malformed encoding")

// AppendUints appends each value as a uvarint.
func AppendUints(dst []byte, values ...uint64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, v)
	}
	return dst
}

// AppendBytes appends b after its length.
func AppendBytes[B []byte | string](dst []byte, b B) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// A Reader takes values from the front of a buffer. After its first failure it
// yields zero values, so a decoder checks Err or End once, when it is done.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a Reader of b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.rest) == 0 {
		r.fail()
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

// Uint reads a uvarint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads what binary.AppendVarint wrote.
func (r *Reader) Int() int64 {
	v := r.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Count reads the number of items that follow. Each takes a byte at least, so
// the result is safe to allocate for.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes wrote. The result aliases the buffer.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Rest reads all that is left. The result aliases the buffer.
func (r *Reader) Rest() []byte {
	b := r.rest
	r.rest = nil
	return b
}

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err returns ErrMalformed if a read has failed.
func (r *Reader) Err() error { return r.err }

// End is Err for a decoder that expects to have read everything.
func (r *Reader) End() error {
	if r.More() {
		r.fail()
	}
	return r.err
}

func (r *Reader) fail() { r.rest, r.err = nil, ErrMalformed }
