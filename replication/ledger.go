package replication

import (
	"bytes"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/wire"
)

// A ledger lets a shard apply each entry once, however often it is proposed. It
// is part of the replicated state.
type ledger struct {
	accounts map[MemberID]account
	// Every member up to closedThrough that is still in the cluster has an
	// account. The rest are gone, and their late entries count for nothing.
	closedThrough MemberID
}

// An account is what a shard remembers of one member's newest run.
type account struct {
	run     Run
	counter uint64
	// results are those of its last entries, up to counter. A member that skips
	// its own entries by way of a snapshot finds their results here.
	results [][]byte
}

// due reports whether e is the next entry of its member's newest run.
func (l *ledger) due(e entry) bool {
	a, open := l.accounts[e.member]
	switch {
	case !open && e.member <= l.closedThrough:
		return false
	case e.run.Boot > a.run.Boot:
		return e.counter == 1
	default:
		return e.run == a.run && e.counter == a.counter+1
	}
}

// record notes that e, which was due, has been applied.
func (l *ledger) record(e entry, results []byte) {
	kept := append(l.accounts[e.member].results, results)
	if unreceived := e.counter - e.received; unreceived < uint64(len(kept)) {
		kept = slices.Delete(kept, 0, len(kept)-int(unreceived))
	}
	l.accounts[e.member] = account{run: e.run, counter: e.counter, results: kept}
}

// resultsOf returns the results of one of the account's entries, if it has them.
func (a account) resultsOf(counter uint64) ([]byte, bool) {
	if counter > a.counter || a.counter-counter >= uint64(len(a.results)) {
		return nil, false
	}
	return a.results[len(a.results)-1-int(a.counter-counter)], true
}

// encodeRoll returns the command that closes the accounts of former members.
func encodeRoll(members roster) []byte {
	roll := wire.AppendUints(nil, uint64(members.LastID))
	for _, m := range members.Members {
		roll = wire.AppendUints(roll, uint64(m.ID))
	}
	return roll
}

func (l *ledger) callRoll(roll []byte) error {
	r := wire.NewReader(roll)
	last, present := MemberID(r.Uint()), map[MemberID]bool{}
	for r.More() {
		id := MemberID(r.Uint())
		present[id] = true
		if _, open := l.accounts[id]; !open && id > l.closedThrough {
			l.accounts[id] = account{}
		}
	}
	maps.DeleteFunc(l.accounts, func(id MemberID, _ account) bool { return id <= last && !present[id] })
	l.closedThrough = max(l.closedThrough, last)
	return r.Err()
}

func (l *ledger) encode() []byte {
	encoded := wire.AppendUints(nil, uint64(l.closedThrough))
	for _, id := range slices.Sorted(maps.Keys(l.accounts)) {
		a := l.accounts[id]
		encoded = wire.AppendUints(encoded, uint64(id), a.run.Boot, a.run.Nonce, a.counter, uint64(len(a.results)))
		for _, results := range a.results {
			encoded = wire.AppendBytes(encoded, results)
		}
	}
	return encoded
}

func (l *ledger) decode(encoded []byte) error {
	r := wire.NewReader(bytes.Clone(encoded))
	l.closedThrough = MemberID(r.Uint())
	for r.More() {
		id, a := MemberID(r.Uint()), account{run: Run{r.Uint(), r.Uint()}, counter: r.Uint()}
		for range r.Count() {
			a.results = append(a.results, r.Bytes())
		}
		l.accounts[id] = a
	}
	return r.Err()
}
