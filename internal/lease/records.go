package lease

import (
	"encoding/binary"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/tree"
)

// The first byte of the Table's keys, which sort before all of the tree's.
const (
	headRecord    = 1 // -> last id, last renewal, and each holder's member, boot and renewal
	sessionRecord = 2 // id -> member, TTL
)

// IsRecord reports whether a key is one of the Table's.
func IsRecord(key []byte) bool { return len(key) > 0 && key[0] <= sessionRecord }

// Unsaved returns the records changed since the last call; nil is a deletion.
func (t *Table) Unsaved() iter.Seq2[[]byte, []byte] {
	t.mu.Lock()
	defer t.mu.Unlock()
	head := wire.AppendUints(nil, uint64(t.lastID), t.lastRenewal)
	for _, member := range slices.Sorted(maps.Keys(t.holders)) {
		head = wire.AppendUints(head, member, t.holders[member].boot, t.holders[member].renewal)
	}
	changed := make(map[tree.SessionID]Session, len(t.unsaved))
	for id := range t.unsaved {
		changed[id] = t.sessions[id]
	}
	t.unsaved = map[tree.SessionID]struct{}{}
	return func(yield func(key, value []byte) bool) {
		more := yield([]byte{headRecord}, head)
		for _, id := range slices.Sorted(maps.Keys(changed)) {
			var value []byte
			if s := changed[id]; s.ID != 0 {
				value = wire.AppendUints(nil, s.Member, uint64(s.TTL))
			}
			more = more && yield(binary.BigEndian.AppendUint64([]byte{sessionRecord}, uint64(id)), value)
		}
	}
}

// LoadRecord adds a stored record to a new Table. They must come in key order.
// Every holder counts as just heard, which can only delay an expiry.
func (t *Table) LoadRecord(key, value []byte) error {
	r := wire.NewReader(value)
	switch {
	case len(key) == 1 && key[0] == headRecord:
		t.lastID, t.lastRenewal = tree.SessionID(r.Uint()), r.Uint()
		for r.More() {
			member := r.Uint()
			t.holders[member] = &holder{boot: r.Uint(), renewal: r.Uint(), sessions: byTTL[struct{}]{}, heard: time.Now()}
		}
	case len(key) == 9 && key[0] == sessionRecord:
		s := Session{ID: tree.SessionID(binary.BigEndian.Uint64(key[1:])), Member: r.Uint(), TTL: time.Duration(r.Uint())}
		if t.holders[s.Member] == nil {
			return errors.New("a session has no member")
		}
		t.add(s)
	default:
		return wire.ErrMalformed
	}
	return r.End()
}

// Replace gives t the contents of a Table that has been loaded, and is not used
// again. A renewal that t had already applied keeps its time.
func (t *Table) Replace(loaded *Table) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for member, h := range loaded.holders {
		if known := t.holders[member]; known != nil && known.renewal == h.renewal {
			h.heard = known.heard
		}
	}
	t.contents = loaded.contents
}
