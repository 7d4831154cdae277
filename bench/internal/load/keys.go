package load

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// Keys is a set of Count keys, dealt round the directories, with values of Size
// bytes. A value is random, so that nothing gains by compression, but begins with
// its key's number, so that a reader can check it.
type Keys struct {
	Dirs        []string
	Count, Size int
}

const stampSize = 8

// Name returns the key of the given number.
func (k Keys) Name(i int) string { return fmt.Sprintf("%s/key-%07d", k.Dirs[i%len(k.Dirs)], i) }

// Names returns every key.
func (k Keys) Names() []string {
	names := make([]string, k.Count)
	for i := range names {
		names[i] = k.Name(i)
	}
	return names
}

// Value returns a new value for the key of the given number.
func (k Keys) Value(i int) []byte { return stamp(make([]byte, k.Size), i) }

func stamp(value []byte, i int) []byte {
	if len(value) < stampSize {
		return value
	}
	binary.LittleEndian.PutUint64(value, uint64(i))
	for at := stampSize; at+8 <= len(value); at += 8 {
		binary.LittleEndian.PutUint64(value[at:], rand.Uint64())
	}
	return value
}

// Check fails unless value is one that was made for the key of the given number.
func (k Keys) Check(i int, value []byte) error {
	if len(value) != k.Size || k.Size >= stampSize && binary.LittleEndian.Uint64(value) != uint64(i) {
		return fmt.Errorf("got %d bytes that are not value %d", len(value), i)
	}
	return nil
}

// Fill creates the request's keys, in transactions that every system accepts.
func Fill(ctx context.Context, s System, r Request) (Result, error) {
	keys, step := r.Keys, len(r.Keys.Dirs)
	batch := min(max(64<<10/max(keys.Size, 1), 1), 100)
	for first, dir := range keys.Dirs {
		if err := s.Mkdir(ctx, dir); err != nil {
			return Result{}, err
		}
		span := batch * step
		err := Each(ctx, (keys.Count-first+span-1)/span, 16, func(ctx context.Context, b int) error {
			var entries []Entry
			for i := first + b*span; i < keys.Count && len(entries) < batch; i += step {
				entries = append(entries, Entry{keys.Name(i), keys.Value(i)})
			}
			return s.CreateAll(ctx, entries)
		})
		if err != nil {
			return Result{}, err
		}
	}
	last, err := s.Get(ctx, keys.Name(keys.Count-1))
	if err != nil {
		return Result{}, err
	}
	return Result{}, keys.Check(keys.Count-1, last)
}
