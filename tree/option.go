package tree

import (
	"time"

	"github.com/paddock/paddock/internal/op"
)

// A CreateOption modifies a [Create]. A node can be only one of [Ephemeral],
// [Container] and [TTL]; asking for more fails with [ErrBadOp].
type CreateOption struct {
	flag  op.Flags
	owner SessionID
	ttl   time.Duration
}

func (c CreateOption) applyTo(o *Op) {
	o.Flags |= c.flag
	switch c.flag {
	case op.Ephemeral:
		o.Owner = uint64(c.owner)
	case op.TTL:
		o.TTL = int64(c.ttl)
	}
}

// Ephemeral makes a node that is deleted when the given session ends. It can
// have no children.
func Ephemeral(owner SessionID) CreateOption {
	return CreateOption{flag: op.Ephemeral, owner: owner}
}

// Sequential appends a number to the path: how many children the parent has
// ever had, in ten digits. The path may then end in a slash.
//
// Longer numbers follow a letter, "a" for eleven digits, "b" for twelve and so
// on, so that names with the same prefix always sort in order of creation.
func Sequential() CreateOption { return CreateOption{flag: op.Sequential} }

// Parents creates missing ancestors, empty, in the same transaction.
func Parents() CreateOption { return CreateOption{flag: op.Parents} }

// ContainerParents is like [Parents], but each ancestor that it has to create
// is a [Container].
func ContainerParents() CreateOption { return CreateOption{flag: op.ContainerParents} }

// Container makes a node that is deleted at the end of the transaction that
// takes its last child. Until it has had a child, it stays.
func Container() CreateOption { return CreateOption{flag: op.Container} }

// TTL makes a node that is deleted once its data has not been set for the
// given time and it has no children.
func TTL(ttl time.Duration) CreateOption { return CreateOption{flag: op.TTL, ttl: ttl} }
