// Package op defines what a tree.Op holds, so that Paddock's packages can read
// an operation that users see as opaque.
package op

// A Kind says what an operation does. The values are part of the log's format.
type Kind uint8

// The kinds are named after their constructors in package tree.
const (
	Create Kind = iota + 1
	Set
	Delete
	Check
	CheckCreated
	Put
	DeleteAll
	CheckAbsent
	SetQuota
)

// Flags are the options of a Create. The values are part of the log's format.
type Flags uint8

// The flags are named after their constructors in package tree.
const (
	Ephemeral Flags = 1 << iota
	Sequential
	Parents
	ContainerParents
	Container
	TTL
)

// Has reports whether f holds any of the given flags.
func (f Flags) Has(flags Flags) bool { return f&flags != 0 }

// An Op is one step of a transaction. Fields that its Kind does not use are zero.
type Op struct {
	Kind  Kind
	Flags Flags
	Path  string // with Sequential, the prefix of a path
	Data  []byte // Create, Set, Put

	Version            int64  // Set, Delete, Check
	Created            uint64 // CheckCreated
	Owner              uint64 // Create with Ephemeral
	TTL                int64  // Create with TTL, in nanoseconds
	MaxNodes, MaxBytes int64  // SetQuota
}
