// Package stream carries a run of key-value records, as snapshots and backups
// do, so that neither damage nor a missing end can pass unseen.
//
// A stream is a series of blocks, the last of them empty. A block is its length
// and a CRC-32C of all the stream's payload so far, four big-endian bytes each,
// and then whole records, each a key and a value after their lengths.
package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"slices"

	"github.com/paddock/paddock/internal/wire"
)

const (
	headerSize = 8
	blockSize  = 64 << 10
	maxBlock   = 256 << 20 // a block ends after the record that fills it
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrCorrupt reports a stream that is not as it was written.
var ErrCorrupt = errors.New("checksum mismatch")

// A Writer writes streams, one after another. The checksum runs through all.
type Writer struct {
	to    io.Writer
	block []byte
	sum   uint32
}

// NewWriter returns a Writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{to: w, block: make([]byte, headerSize)} }

// Put adds a record.
func (w *Writer) Put(key, value []byte) error {
	w.block = wire.AppendBytes(wire.AppendBytes(w.block, key), value)
	if len(w.block) < blockSize {
		return nil
	}
	return w.flush()
}

// End finishes the present stream.
func (w *Writer) End() error {
	if len(w.block) > headerSize {
		if err := w.flush(); err != nil {
			return err
		}
	}
	return w.flush()
}

func (w *Writer) flush() error {
	payload := w.block[headerSize:]
	w.sum = crc32.Update(w.sum, castagnoli, payload)
	binary.BigEndian.PutUint32(w.block, uint32(len(payload)))
	binary.BigEndian.PutUint32(w.block[4:], w.sum)
	_, err := w.to.Write(w.block)
	w.block = w.block[:headerSize]
	return err
}

// A Reader reads what a Writer wrote.
type Reader struct {
	from  io.Reader
	block []byte
	sum   uint32
	err   error
}

// NewReader returns a Reader of r. It never reads past a stream's end.
func NewReader(r io.Reader) *Reader { return &Reader{from: r} }

// Records yields the next stream's records, each valid until the next. Whether
// that was all of them, Err tells.
func (r *Reader) Records() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for r.err == nil {
			if r.err = r.readBlock(); r.err != nil || len(r.block) == 0 {
				return
			}
			for records := wire.NewReader(r.block); records.More(); {
				key, value := records.Bytes(), records.Bytes()
				if r.err = records.Err(); r.err != nil || !yield(key, value) {
					return
				}
			}
		}
	}
}

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

func (r *Reader) readBlock() error {
	var header [headerSize]byte
	if err := r.fill(header[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(header[:]))
	if size > maxBlock {
		return ErrCorrupt
	}
	// The length is not yet checked, so memory is taken only as bytes arrive.
	for r.block = r.block[:0]; len(r.block) < size; {
		have, more := len(r.block), min(size-len(r.block), 2*blockSize)
		r.block = slices.Grow(r.block, more)[:have+more]
		if err := r.fill(r.block[have:]); err != nil {
			return err
		}
	}
	if r.sum = crc32.Update(r.sum, castagnoli, r.block); r.sum != binary.BigEndian.Uint32(header[4:]) {
		return ErrCorrupt
	}
	return nil
}

func (r *Reader) fill(p []byte) error {
	_, err := io.ReadFull(r.from, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("cut short: %w", io.ErrUnexpectedEOF)
	}
	return err
}
