package watch

import (
	"fmt"

	"github.com/paddock/paddock/internal/hub"
	"github.com/paddock/paddock/tree"
)

// Scope says which nodes around a path a watch covers. The path need not exist.
type Scope uint8

const (
	// Node covers the node alone.
	Node = Scope(hub.Node)
	// Children covers the node and its children, their data included.
	Children = Scope(hub.Children)
	// Subtree covers the node and all below it.
	Subtree = Scope(hub.Subtree)
)

// String returns the scope's name.
func (s Scope) String() string {
	switch s {
	case Node:
		return "Node"
	case Children:
		return "Children"
	case Subtree:
		return "Subtree"
	}
	return fmt.Sprintf("Scope(%d)", s)
}

// EventType says what an [Event] reports.
type EventType uint8

const (
	// Created reports a new node or, before [Synced], one that already existed.
	Created EventType = iota + 1
	// Changed reports that a node's data was set.
	Changed
	// Deleted reports that a node is gone.
	Deleted
	// Synced ends the listing that [Initial] asks for. It has no Node.
	Synced
)

// String returns the type's name.
func (t EventType) String() string {
	switch t {
	case Created:
		return "Created"
	case Changed:
		return "Changed"
	case Deleted:
		return "Deleted"
	case Synced:
		return "Synced"
	}
	return fmt.Sprintf("EventType(%d)", t)
}

// An Event is one change to one node.
type Event struct {
	Type EventType
	// Node is the node as the change left it or, if it was deleted, as it last
	// was. Its Data is the receiver's own.
	Node tree.Node
	// Revision is that of the transaction. In an [Initial] listing it is the
	// node's Modified, and for [Synced] that of the watched path's shard.
	Revision tree.Revision
	// More reports that this watcher's next event is of the same transaction.
	// An [Initial] listing is no transaction: [Synced] marks its end.
	More bool
}
