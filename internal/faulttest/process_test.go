//go:build unix

package faulttest

import (
	"flag"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

var roundsFlag = flag.Int("rounds", 2, "how often the tests of processes repeat their signals")

func TestKilledProcessesLoseNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	holder := f.awaitHolder(remark{})
	for range *roundsFlag {
		f.awaitWrites()
		f.kill(holder.instance)
		dead := holder.instance
		holder = f.awaitHolder(holder)
		f.start(dead)

		f.awaitWrites()
		f.kill(f.instances...)
		f.start(f.instances...)
		holder = f.awaitHolder(holder)
	}
	f.checkDirectories()
}

func TestFrozenHolderIsFencedOnWaking(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	holder := f.awaitHolder(remark{})
	for range *roundsFlag {
		f.awaitWrites()
		frozen := holder
		f.signal(frozen.instance, syscall.SIGSTOP)
		holder = f.awaitHolder(frozen)
		f.signal(frozen.instance, syscall.SIGCONT)
		f.await("the former holder's write is refused", func(r remark) bool { return r.verb == saidFenced && r.number == frozen.number })
	}
	f.checkDirectories()
}

// checkDirectories wants every acknowledged write in each, once, and no guarded
// write after one with a higher token.
func (f *fleet) checkDirectories() {
	for i, view := range f.autopsy() {
		name, tokens, times := f.instances[i].name, f.numbers(view, guardedPath), map[uint64]int{}
		if !slices.IsSorted(tokens) {
			f.t.Errorf("on %s, the guarded writes have tokens %v", name, slices.Compact(slices.Clone(tokens)))
		}
		for _, id := range f.numbers(view, writesPath) {
			times[id]++
		}
		granted := map[uint64]bool{}
		for _, r := range f.said.all() {
			if r.verb == saidWrote && times[r.number] != 1 {
				f.t.Errorf("%s has write %d of %s %d times", name, r.number, r.instance.name, times[r.number])
			} else if r.verb == saidHolds {
				if granted[r.number] || !slices.Contains(tokens, r.number) {
					f.t.Errorf("token %d was granted twice, or %s has lost the write under it", r.number, name)
				}
				granted[r.number] = true
			}
		}
		f.t.Logf("%s has %d writes, and %d guarded ones by %d holders", name, len(times), len(tokens), len(granted))
	}
}

func (f *fleet) numbers(view tree.View, path string) (numbers []uint64) {
	for _, node := range view.Ascend(path, 0) {
		numbers = append(numbers, testkit.Must(strconv.ParseUint(string(node.Data), 10, 64))(f.t))
	}
	return numbers
}
