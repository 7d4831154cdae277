package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// Lock has each caller, with a session of its own, lock and unlock one of r.N
// locks under r.Path. It fails if a lock ever has two holders, on any members.
func Lock(ctx context.Context, s System, r Request) (Result, error) {
	held, unmap, err := sharedFlags(r.N)
	if err != nil {
		return Result{}, err
	}
	defer unmap()
	callers := r.callers()
	mutexes, ops := make([]Mutex, len(callers)), make([]Op, len(callers))
	err = Each(ctx, len(callers), len(callers), func(ctx context.Context, c int) (err error) {
		n := callers[c] % r.N
		mutexes[c], err = s.NewMutex(ctx, fmt.Sprintf("%s/%d", r.Path, n))
		ops[c] = lockAndUnlock(mutexes[c], &held[n])
		return err
	})
	if err != nil {
		return Result{}, err
	}
	tally, err := Drive(ctx, r, ops...)
	return Result{Tally: tally}, errors.Join(err, Each(ctx, len(mutexes), len(mutexes), func(ctx context.Context, c int) error {
		return mutexes[c].Close(ctx)
	}))
}

func lockAndUnlock(mutex Mutex, held *atomic.Bool) Op {
	// The first turn, in the lead-in, holds on for long enough that a lock which
	// does not exclude is sure to be caught.
	hold := 2 * time.Millisecond
	return func(ctx context.Context) error {
		if err := mutex.Lock(ctx); err != nil {
			return err
		}
		if held.Swap(true) {
			return errors.Join(errors.New("a lock has two holders"), mutex.Unlock(ctx))
		}
		time.Sleep(hold)
		hold = 0
		held.Store(false)
		return mutex.Unlock(ctx)
	}
}

// sharedFlags maps n flags that all members of the cluster see, from a file in
// the working directory that they share.
func sharedFlags(n int) (flags []atomic.Bool, unmap func(), err error) {
	file, err := os.OpenFile(fmt.Sprint("held-", n), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	size := n * int(unsafe.Sizeof(atomic.Bool{}))
	if err := file.Truncate(int64(size)); err != nil {
		return nil, nil, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	return unsafe.Slice((*atomic.Bool)(unsafe.Pointer(&memory[0])), n), func() { _ = syscall.Munmap(memory) }, nil
}
