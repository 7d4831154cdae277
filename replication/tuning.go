package replication

import _ "unsafe" // for go:linkname

// Each time that its log has been applied, Dragonboat allocates room for 512 more
// entries: 40 KB of garbage for each of ours, which are few and large. The size is
// a setting, but the only other way to it is a file in the working directory. If
// Dragonboat renames these, they become unused variables here and nothing breaks.

//go:linkname entrySliceSize github.com/lni/dragonboat/v4/internal/raft.entrySliceSize
var entrySliceSize uint64

//go:linkname minEntrySliceSize github.com/lni/dragonboat/v4/internal/raft.minEntrySliceSize
var minEntrySliceSize uint64

func init() { entrySliceSize, minEntrySliceSize = 4, 0 }
