package store

import (
	"sort"

	pb "github.com/lni/dragonboat/v4/raftpb"
)

// entryOverhead stands for what an entry costs beyond its command, on disk and
// to replay.
const entryOverhead = 128

// logIndex knows the term and size of every entry in a log.
type logIndex struct {
	before uint64 // the index before the first entry
	start  uint64 // the offset of the first entry
	slots  []logSlot
}

type logSlot struct{ term, end uint64 }

func (l *logIndex) restart(before uint64) { *l = logIndex{before: before} }

func (l *logIndex) last() uint64 { return l.before + uint64(len(l.slots)) }

func (l *logIndex) holds(index uint64) bool { return l.before < index && index <= l.last() }

func (l *logIndex) term(index uint64) uint64 { return l.slots[index-l.before-1].term }

// end returns the offset at which an entry ends.
func (l *logIndex) end(index uint64) uint64 {
	if index = min(index, l.last()); index <= l.before {
		return l.start
	}
	return l.slots[index-l.before-1].end
}

// put adds an entry, in place of any at or above its index.
func (l *logIndex) put(entry *pb.Entry) {
	end := l.end(entry.Index-1) + uint64(len(entry.Cmd)) + entryOverhead
	l.slots = append(l.slots[:entry.Index-l.before-1], logSlot{entry.Term, end})
}

func (l *logIndex) dropThrough(index uint64) {
	if l.holds(index) {
		*l = logIndex{before: index, start: l.end(index), slots: l.slots[index-l.before:]}
	}
}

func (l *logIndex) bytesAfter(index uint64) uint64 { return l.end(l.last()) - l.end(index) }

func (l *logIndex) beforeTail(size uint64) uint64 {
	return l.before + uint64(sort.Search(len(l.slots), func(i int) bool {
		return l.bytesAfter(l.before+uint64(i)) <= size
	}))
}
