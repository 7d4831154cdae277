package tree

import (
	"strings"
	"time"
)

// A Revision numbers the transactions that change a shard. It only rises.
// Revisions of different shards cannot be compared.
type Revision uint64

// A SessionID identifies a session. No session has the id 0.
type SessionID uint64

// A Node is a copy of one node at one moment. Its Data belongs to the caller.
type Node struct {
	Path string
	Data []byte
	Stat
}

// Stat is all that is known of a node besides its path and data.
type Stat struct {
	Version      int64 // how often the data was set
	ChildVersion int64 // how often a child was created or deleted
	NumChildren  int
	Owner        SessionID // 0 unless the node is ephemeral

	Created          Revision // ZooKeeper's czxid
	Modified         Revision // mzxid: when the data was last set, or Created
	ChildrenModified Revision // pzxid: when a child last came or went, or Created

	// These are wall-clock times of the members that proposed the writes. They
	// are for people to read: order writes by revision.
	CreateTime, ModifyTime time.Time

	TTL        time.Duration // 0 unless created with [TTL]
	Number     uint64        // the number that ends the name, if Sequential
	Sequential bool          // created with [Sequential]
	Container  bool          // created with [Container], or by [ContainerParents]
	MountPoint bool          // the root of a shard of its own
}

// Name returns the last element of the node's path. The name of "/" is empty.
func (n Node) Name() string { return n.Path[strings.LastIndexByte(n.Path, '/')+1:] }

// Sequence returns the node's number, and whether it is a sequential node.
func (n Node) Sequence() (uint64, bool) { return n.Number, n.Sequential }

// A Quota measures a node together with its descendants in the same shard:
// either what they use, or what they may use. As a limit, zero is unlimited.
type Quota struct {
	Nodes int64
	Bytes int64 // of data; paths do not count
}
