package watch

import (
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/paddock/paddock/internal/hub"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/tree"
)

const cursorFormat = 1

// A Cursor is a place in the events of one path and scope, from which any member
// of the cluster can resume with [From]. It is immutable, and can be stored as text.
//
// The zero Cursor is a place from which nothing can resume: [From] refuses it
// with [ErrHistoryGone], so that a first run and a late one take the same path.
type Cursor struct {
	cluster uint64
	subject uint64 // the fingerprint of the scope
	at      hub.Positions
}

func newCursor(cluster uint64, scope hub.Scope, at hub.Positions) Cursor {
	if len(at) == 0 {
		return Cursor{}
	}
	return Cursor{cluster: cluster, subject: fingerprint(scope), at: at}
}

// fingerprint tells scopes apart. A position within a transaction counts the
// events of one scope, and would leave a gap in another.
func fingerprint(scope hub.Scope) uint64 {
	return uint64(crc32.ChecksumIEEE(append([]byte(scope.Path), byte(scope.Reach))))
}

// IsZero reports whether c is the zero Cursor.
func (c Cursor) IsZero() bool { return len(c.at) == 0 }

func (c Cursor) positions(scope hub.Scope) (hub.Positions, error) {
	if !c.IsZero() && c.subject != fingerprint(scope) {
		return nil, errors.New("watch: the cursor is from a watch of another path or scope")
	}
	return c.at, nil
}

// String returns the cursor's text, which is safe in a URL, and empty for the
// zero Cursor.
func (c Cursor) String() string {
	if c.IsZero() {
		return ""
	}
	b := wire.AppendUints([]byte{cursorFormat}, c.cluster, c.subject, uint64(len(c.at)))
	for _, p := range c.at {
		b = wire.AppendUints(b, p.Shard, uint64(p.Revision), uint64(p.Taken))
	}
	return base64.RawURLEncoding.EncodeToString(b)
}

// MarshalText returns what [Cursor.String] does.
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads what [Cursor.MarshalText] wrote.
func (c *Cursor) UnmarshalText(text []byte) error {
	parsed, err := parseCursor(text)
	if err != nil {
		return fmt.Errorf("watch: not a cursor: %w", err)
	}
	*c = parsed
	return nil
}

func parseCursor(text []byte) (Cursor, error) {
	b, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(b) == 0 {
		return Cursor{}, err
	}
	r := wire.NewReader(b)
	if format := r.Byte(); format != cursorFormat {
		return Cursor{}, fmt.Errorf("unknown format %d", format)
	}
	c := Cursor{cluster: r.Uint(), subject: r.Uint()}
	for range r.Count() {
		shard, revision, taken := r.Uint(), r.Uint(), r.Uint()
		if taken > math.MaxInt32 {
			return Cursor{}, wire.ErrMalformed
		}
		c.at = append(c.at, hub.Position{Shard: shard, Revision: tree.Revision(revision), Taken: int(taken)})
	}
	return c, r.End()
}
