package presence

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/paddock/paddock/watch"
)

// ChangeType says what a [Change] reports.
type ChangeType uint8

const (
	// Joined reports a new member, or one whose data decodes again.
	Joined ChangeType = iota + 1
	// Updated reports a member's new value.
	Updated
	// Left reports that a member is gone, or that its data no longer decodes.
	Left
	// Invalid reports data that does not decode; after [Left], if it was a member's.
	Invalid
)

// String returns the type's name.
func (t ChangeType) String() string {
	if t < Joined || t > Invalid {
		return fmt.Sprintf("ChangeType(%d)", t)
	}
	return [...]string{Joined: "Joined", Updated: "Updated", Left: "Left", Invalid: "Invalid"}[t]
}

// A Change is one change to a group. For [Left], it has the member's last value.
type Change[T any] struct {
	Type ChangeType
	Member[T]
	Err error // the decoder's, for [Invalid]
}

// A Roster is a copy of a [Group] that keeps itself up to date, and decodes each
// value once. It is safe for concurrent use. All callers share what it returns, and
// must not change that.
type Roster[T any] struct {
	group    Group[T]
	onChange func(Change[T])
	cache    *watch.Cache

	mu      sync.Mutex
	entries map[string]entry[T]
	listing *Listing[T] // nil from a change until somebody asks
}

// Follow loads the group, and follows it until the Roster or the engine is closed.
// The context bounds the loading only.
//
// Unless it is nil, onChange is called for each change, one at a time, once the
// Roster shows it; for those who are there already, before Follow returns. It must
// not close the Roster.
func (g Group[T]) Follow(ctx context.Context, source watch.Source, onChange func(Change[T])) (*Roster[T], error) {
	r := &Roster[T]{group: g, onChange: onChange, entries: map[string]entry[T]{}}
	var err error
	if r.cache, err = watch.NewCache(ctx, source, string(g), watch.Children, watch.OnChange(r.update)); err != nil {
		return nil, err
	}
	return r, nil
}

// List returns the group as this member has it. Only the first call after a change
// costs by the size of the group.
func (r *Roster[T]) List() Listing[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listing == nil {
		r.listing = new(Listing[T])
		for _, name := range slices.Sorted(maps.Keys(r.entries)) {
			r.listing.add(r.entries[name])
		}
		r.listing.Members = slices.Clip(r.listing.Members)
	}
	return *r.listing
}

// Get returns a member's value, and whether there is such a member.
func (r *Roster[T]) Get(name string) (T, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, found := r.entries[name]
	return e.Value, found && e.err == nil
}

// Done returns a channel that is closed when the Roster stops following the group.
// Its last contents stay readable.
func (r *Roster[T]) Done() <-chan struct{} { return r.cache.Done() }

// Err returns nil while the Roster follows the group, and then why it stopped:
// [watch.ErrClosed], or the engine's error.
func (r *Roster[T]) Err() error { return r.cache.Err() }

// Close stops the Roster, and waits for an onChange call that is under way. It may
// be called more than once.
func (r *Roster[T]) Close() { r.cache.Close() }

func (r *Roster[T]) update(txn []watch.Event) {
	changes := r.apply(txn)
	if r.onChange != nil {
		for _, change := range changes {
			r.onChange(change)
		}
	}
}

func (r *Roster[T]) apply(txn []watch.Event) (changes []Change[T]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listing = nil
	for _, event := range txn {
		if !r.group.includes(event.Node) {
			continue
		}
		name := event.Node.Name()
		old, found := r.entries[name]
		wasMember := found && old.err == nil
		delete(r.entries, name)

		var next entry[T]
		if event.Type != watch.Deleted {
			next = decode[T](event.Node)
			r.entries[name] = next
		}
		switch isMember := event.Type != watch.Deleted && next.err == nil; {
		case isMember && wasMember:
			changes = append(changes, Change[T]{Type: Updated, Member: next.Member})
		case isMember:
			changes = append(changes, Change[T]{Type: Joined, Member: next.Member})
		case wasMember:
			changes = append(changes, Change[T]{Type: Left, Member: old.Member})
		}
		if next.err != nil {
			changes = append(changes, Change[T]{Type: Invalid, Member: next.Member, Err: next.err})
		}
	}
	return changes
}
