package replication

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// A MemberID names one member on one disk, and is its replica id in every
// shard. None is used twice.
type MemberID uint64

// A Role is a member's standing. It only ever moves down this list.
type Role string

// The roles.
const (
	Observer  Role = "observer"
	Candidate Role = "candidate" // votes in each shard once it has caught up there
	Voter     Role = "voter"     // votes in all shards
	Leaving   Role = "leaving"   // is forgotten once every shard has removed it
)

// A Member is an entry in the directory.
type Member struct {
	ID   MemberID
	Name string
	Addr string
	Role Role
	Disk uint64 // drawn at random when its directory was made
	Run  Run    // the latest that it has announced
}

// A Run is one opening of a member. Two with one Boot and different Nonces come
// from two copies of its directory.
type Run struct{ Boot, Nonce uint64 }

// supersedes reports whether a directory that has had r cannot also start other.
func (r Run) supersedes(other Run) bool { return r.Boot >= other.Boot && r != other }

// A roster is a version of the list of members. Members pass it round when they
// meet, so theirs may be ahead of their replica of the root shard.
type roster struct {
	Version uint64
	LastID  MemberID
	Members []Member // by rising ID
}

func (r roster) member(id MemberID) (Member, bool) {
	return find(r.Members, func(m Member) bool { return m.ID == id })
}

// named returns the member that holds a name: the newest, if one is leaving.
func (r roster) named(name string) (Member, bool) {
	for _, m := range slices.Backward(r.Members) {
		if m.Name == name {
			return m, true
		}
	}
	return Member{}, false
}

// forgot tells a member that is gone from one too new to be known.
func (r roster) forgot(id MemberID) bool {
	_, known := r.member(id)
	return !known && id != 0 && id <= r.LastID
}

func (r roster) voters() []MemberID {
	var ids []MemberID
	for _, m := range r.Members {
		if m.Role == Voter {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// A ShardID names a Raft group. None is used twice.
type ShardID uint64

// Root is the shard that every cluster has.
const Root ShardID = 1

// A Shard is an entry in the directory. It is first reserved, and then started.
type Shard struct {
	ID       ShardID
	Label    string
	Seed     []byte     // what its machine's first state is made from
	Founders []MemberID // its first voters; empty until it is started
}

// Started reports whether the shard has a Raft group.
func (s Shard) Started() bool { return len(s.Founders) > 0 }

func (s Shard) name() string { return cmp.Or(s.Label, "/") }

// The directory is the root shard's record of the cluster. A change copies it.
type directory struct {
	Roster    roster
	LastShard ShardID
	Shards    []Shard // by rising ID, Root first
}

func foundingDirectory(founders []Member) *directory {
	members := roster{Version: 1, LastID: MemberID(len(founders)), Members: founders}
	return &directory{Roster: members, LastShard: Root, Shards: []Shard{{ID: Root, Founders: members.voters()}}}
}

func (d *directory) shard(id ShardID) (Shard, bool) {
	return find(d.Shards, func(s Shard) bool { return s.ID == id })
}

func (d *directory) dropped(id ShardID) bool {
	_, known := d.shard(id)
	return !known && id <= d.LastShard
}

// A change is a command for the directory. One whose premise no longer holds
// does nothing; its proposer reads the directory to learn what came of it.
type change struct {
	Op      changeOp
	Member  Member `json:",omitzero"`
	Shard   Shard  `json:",omitzero"`
	Version uint64 `json:",omitzero"` // the roster that the proposer judged by, if it matters
}

type changeOp string

const (
	opAdmit    changeOp = "admit"    // Member joins, in place of any namesake
	opAnnounce changeOp = "announce" // Member has opened, with this name and address
	opSetRole  changeOp = "role"
	opForget   changeOp = "forget"
	opReserve  changeOp = "reserve" // a shard, unless one has the label
	opStart    changeOp = "start"
	opCancel   changeOp = "cancel" // a shard, unless it has started
	opDrop     changeOp = "drop"
)

func (d *directory) with(command []byte) (*directory, error) {
	var c change
	if err := json.Unmarshal(command, &c); err != nil {
		return nil, err
	}
	if c.Version != 0 && c.Version != d.Roster.Version {
		return d, nil
	}
	next := *d
	switch c.Op {
	case opAdmit, opAnnounce, opSetRole, opForget:
		next.Roster.change(c.Op, c.Member)
	case opReserve, opStart, opCancel, opDrop:
		next.changeShards(c.Op, c.Shard)
	default:
		return nil, fmt.Errorf("directory change %q: %w", c.Op, errNewerFormat)
	}
	return &next, nil
}

var roleOrder = []Role{Observer, Candidate, Voter, Leaving}

func (r *roster) change(op changeOp, subject Member) {
	r.Version++
	r.Members = slices.Clone(r.Members)
	if op == opAdmit {
		r.admit(subject)
		return
	}
	i := slices.IndexFunc(r.Members, func(m Member) bool { return m.ID == subject.ID })
	if i < 0 {
		return
	}
	switch m := &r.Members[i]; {
	case op == opAnnounce && subject.Run.Boot > m.Run.Boot:
		m.Name, m.Addr, m.Run = subject.Name, subject.Addr, subject.Run
	case op == opSetRole && slices.Index(roleOrder, subject.Role) > slices.Index(roleOrder, m.Role):
		m.Role = subject.Role
	case op == opForget && m.Role == Leaving:
		r.Members = slices.Delete(r.Members, i, i+1)
	}
}

func (r *roster) admit(newcomer Member) {
	for i := range r.Members {
		if former := &r.Members[i]; former.Name == newcomer.Name && former.Role != Leaving {
			if former.Role != Observer {
				newcomer.Role = Candidate // a wiped voter gets its vote back
			}
			former.Role = Leaving
		}
	}
	r.LastID++
	newcomer.ID = r.LastID
	r.Members = append(r.Members, newcomer)
}

// MaxShards is how many shards a cluster may have, the root included.
const MaxShards = 1024

func (d *directory) changeShards(op changeOp, subject Shard) {
	d.Shards = slices.Clone(d.Shards)
	if op == opReserve {
		taken := slices.ContainsFunc(d.Shards, func(s Shard) bool { return s.Label == subject.Label })
		if !taken && len(d.Shards) < MaxShards {
			d.LastShard++
			d.Shards = append(d.Shards, Shard{ID: d.LastShard, Label: subject.Label})
		}
		return
	}
	i := slices.IndexFunc(d.Shards, func(s Shard) bool { return s.ID == subject.ID })
	if i < 0 || subject.ID == Root {
		return
	}
	switch s := &d.Shards[i]; {
	case op == opStart && !s.Started():
		s.Seed, s.Founders = subject.Seed, d.Roster.voters()
	case op == opCancel && !s.Started(), op == opDrop:
		d.Shards = slices.Delete(d.Shards, i, i+1)
	}
}

func find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// mustJSON encodes one of this package's own types, which cannot fail.
func mustJSON[T change | *directory | *identity | greeting](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
