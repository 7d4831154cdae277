package znode

import (
	"strings"
	"time"

	"github.com/paddock/paddock/tree"
)

// recordSize is the size of a Record, and fills its allocation class exactly.
const recordSize = 96

// A Record is one state of one node. Once in a tree it never changes: a write
// replaces it, so snapshots, watchers and the undo log all share it freely.
type Record struct {
	Path string

	data                   string
	version                int64
	created, modified      tree.Revision
	createTime, modifyTime int64
	owner                  tree.SessionID
	extra                  *extra // never nil

	depth      uint16 // names in Path
	nameStart  uint16 // where the last of them begins
	suffixLen  uint8  // of the sequence number that ends Path; 0 unless sequential
	container  bool
	mountPoint bool // a stub, or the root of the shard that a stub names
}

// extra holds what most nodes do without. It is as immutable as its Record.
type extra struct {
	childVersion     int64
	numChildren      int
	childrenModified tree.Revision // 0 until the first child
	ttl              time.Duration
	limit            tree.Quota
	shard            uint64 // on a stub, the shard that is mounted there
}

// noExtra is shared by all plain leaves.
var noExtra = new(extra)

// recordAt returns a blank record that has its place in the indexes.
func recordAt(path string) Record {
	return Record{
		Path:      path,
		extra:     noExtra,
		depth:     uint16(depthOf(path)),
		nameStart: uint16(strings.LastIndexByte(path, '/') + 1),
	}
}

// withExtra returns a copy of r with other extras.
func (r *Record) withExtra(e extra) *Record {
	next := *r
	next.extra = &e
	return &next
}

// Node returns the record as users see it, with a copy of its data.
func (r *Record) Node() tree.Node {
	n := tree.Node{Path: r.Path, Stat: tree.Stat{
		Version:          r.version,
		ChildVersion:     r.extra.childVersion,
		NumChildren:      r.extra.numChildren,
		Owner:            r.owner,
		Created:          r.created,
		Modified:         r.modified,
		ChildrenModified: max(r.created, r.extra.childrenModified),
		CreateTime:       time.Unix(0, r.createTime),
		ModifyTime:       time.Unix(0, r.modifyTime),
		TTL:              r.extra.ttl,
		Number:           parseSuffix(r.suffix()),
		Sequential:       r.isSequential(),
		Container:        r.container,
		MountPoint:       r.mountPoint,
	}}
	if r.data != "" {
		n.Data = []byte(r.data)
	}
	return n
}

// Size returns roughly how many bytes of memory the record keeps alive.
func (r *Record) Size() int { return recordSize + len(r.Path) + len(r.data) }

// Created returns the revision that created the node.
func (r *Record) Created() tree.Revision { return r.created }

// Modified returns the revision that last set the node's data.
func (r *Record) Modified() tree.Revision { return r.modified }

// NumChildren returns how many children the node has.
func (r *Record) NumChildren() int { return r.extra.numChildren }

// TTL returns the node's time to live, or 0 if it has none.
func (r *Record) TTL() time.Duration { return r.extra.ttl }

// dir returns the path up to the name, with the slash.
func (r *Record) dir() string    { return r.Path[:r.nameStart] }
func (r *Record) name() string   { return r.Path[r.nameStart:] }
func (r *Record) suffix() string { return r.Path[len(r.Path)-int(r.suffixLen):] }

func (r *Record) isSequential() bool { return r.suffixLen != 0 }

// IsStub reports whether the record stands for a mounted shard in its parent.
func (r *Record) IsStub() bool { return r.extra.shard != 0 }

// lastTouched returns the latest revision in the node's stat.
func (r *Record) lastTouched() tree.Revision { return max(r.modified, r.extra.childrenModified) }

// nextNumber counts the children ever created: childVersion counts creations
// plus deletions, and numChildren creations less deletions.
func (r *Record) nextNumber() uint64 {
	return (uint64(r.extra.childVersion) + uint64(r.extra.numChildren)) / 2
}

// A ChangeKind says what happened to a node.
type ChangeKind uint8

// The kinds of change. Gaining or losing a child is no change to the parent.
const (
	Created ChangeKind = iota + 1
	Changed            // its data was set
	Deleted
)

// A Change is one effect of a transaction.
type Change struct {
	Kind     ChangeKind
	Record   *Record // as the operation left it; for Deleted, its last state
	Revision tree.Revision
}
