package znode

import (
	"encoding/binary"
	"time"

	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/tree"
)

// The first byte of an encoded stat holds these bits.
const (
	statContainer = 1 << iota
	statMountPoint
	statSequential // a sequence number follows
	statExtra      // the fields of extra follow
)

// appendStat encodes all of a record but its path and data, for results and
// for the disk.
func appendStat(dst []byte, r *Record) []byte {
	bit := func(value byte, set bool) byte {
		if set {
			return value
		}
		return 0
	}
	dst = append(dst, bit(statContainer, r.container)|bit(statMountPoint, r.mountPoint)|
		bit(statSequential, r.isSequential())|bit(statExtra, r.extra != noExtra))
	if r.isSequential() {
		dst = wire.AppendUints(dst, parseSuffix(r.suffix()))
	}
	dst = wire.AppendUints(dst, uint64(r.version), uint64(r.owner), uint64(r.created), uint64(r.modified-r.created))
	dst = binary.AppendVarint(dst, r.createTime)
	dst = binary.AppendVarint(dst, r.modifyTime-r.createTime)
	if e := r.extra; e != noExtra {
		dst = wire.AppendUints(dst, uint64(e.childVersion), uint64(e.numChildren), uint64(e.childrenModified),
			uint64(e.ttl), uint64(e.limit.Nodes), uint64(e.limit.Bytes), e.shard)
	}
	return dst
}

// readStat reads what appendStat wrote into r, which recordAt made. It returns
// the suffix of a sequential node, and leaves it to the caller to square that
// with the path.
func readStat(in *wire.Reader, r *Record) (suffix string) {
	bits := in.Byte()
	r.container, r.mountPoint = bits&statContainer != 0, bits&statMountPoint != 0
	if bits&statSequential != 0 {
		suffix = withSuffix("", in.Uint())
	}
	r.version, r.owner = int64(in.Uint()), tree.SessionID(in.Uint())
	r.created = tree.Revision(in.Uint())
	r.modified = r.created + tree.Revision(in.Uint())
	r.createTime = in.Int()
	r.modifyTime = r.createTime + in.Int()
	if bits&statExtra != 0 {
		r.extra = &extra{
			childVersion:     int64(in.Uint()),
			numChildren:      int(in.Uint()),
			childrenModified: tree.Revision(in.Uint()),
			ttl:              time.Duration(in.Uint()),
			limit:            tree.Quota{Nodes: int64(in.Uint()), Bytes: int64(in.Uint())},
			shard:            in.Uint(),
		}
	}
	return suffix
}

// claimSuffix makes r sequential, unless suffix is empty. It reports whether
// the name does end in the suffix.
func (r *Record) claimSuffix(suffix string) bool {
	r.suffixLen = uint8(len(suffix))
	return len(suffix) <= len(r.name()) && r.suffix() == suffix
}
