package shard

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/znode"
	"github.com/paddock/paddock/replication"
	"github.com/paddock/paddock/tree"
)

// A machine is one shard's replication.Machine.
//
// When a session ends, its holder's context is cancelled during Apply, and the
// deletion of its nodes is seen only at Publish. So not even a rival on the same
// member is admitted first.
type machine struct {
	state  *State
	shard  replication.Shard
	tree   *znode.Tree
	timers *timers
	alive  func(tree.SessionID) bool

	run replication.Origin // the member and boot of the last command

	// What the next Publish has to tell.
	loaded, sessionEnded, mountChanged bool
	presumed                           []tree.SessionID
	updates                            []update
}

type update struct {
	path   string
	member replication.MemberID
	lost   bool
}

func (m *machine) isRoot() bool { return m.shard.ID == replication.Root }

// presumeAlive stands in for the session table under a mount, where a command's
// outcome must not depend on how far the root shard has come. The janitor
// removes what it lets through.
func (m *machine) presumeAlive(id tree.SessionID) bool {
	m.presumed = append(m.presumed, id)
	return true
}

func (m *machine) Load(records iter.Seq2[[]byte, []byte]) error {
	root := cmp.Or(m.shard.Label, "/")
	sessions, empty := lease.NewTable(), true
	var sessionsErr error
	loaded, err := znode.Load(root, func(yield func(key, value []byte) bool) {
		for key, value := range records {
			if empty = false; lease.IsRecord(key) {
				sessionsErr = cmp.Or(sessionsErr, sessions.LoadRecord(key, value))
			} else if !yield(key, value) {
				return
			}
		}
	})
	if empty {
		loaded, err = firstTree(root, m.shard.Seed), nil
	}
	if err = cmp.Or(sessionsErr, err); err != nil {
		return err
	}
	if m.isRoot() {
		m.state.Sessions.Replace(sessions)
		m.state.Keeper.Reloaded()
	}
	m.tree, m.run, m.loaded = loaded, replication.Origin{}, true
	return nil
}

// firstTree makes a mounted shard's root the twin of its stub.
func firstTree(root string, seed []byte) *znode.Tree {
	r := wire.NewReader(seed)
	created, at := tree.Revision(r.Uint()), int64(r.Uint())
	return znode.New(root, max(created, 1)-1, at)
}

func (m *machine) Apply(origin replication.Origin, command, result []byte) ([]byte, error) {
	now := origin.Time
	if origin.Time = 0; origin != m.run && m.isRoot() {
		// A member's new run proves the old one dead: they share a locked directory.
		m.run = origin
		m.endSessions(m.state.Sessions.Superseded(uint64(origin.Member), origin.Boot), now)
	}
	r := wire.NewReader(command)
	switch kind, sessions := r.Byte(), m.state.Sessions; {
	case kind == txnCommand:
		result = m.tree.Apply(r.Rest(), now, m.alive, result)
	case kind == updateCommand:
		path, start := string(r.Bytes()), len(result)
		result = m.tree.Apply(r.Rest(), now, m.alive, result)
		m.updates = append(m.updates, update{path, origin.Member, znode.Failed(result[start:])})
	case kind == openSessionCommand && m.isRoot():
		id := sessions.Open(uint64(origin.Member), origin.Boot, time.Duration(r.Uint()))
		result = wire.AppendUints(result, uint64(id))
		m.state.SessionOpened.Ring()
	case kind == renewCommand && m.isRoot():
		sessions.Renew(uint64(origin.Member))
	case kind == lapseCommand && m.isRoot():
		m.endSessions(sessions.Lapsed(lease.Lapse{Member: r.Uint(), Renewal: r.Uint(), Silence: time.Duration(r.Uint())}), now)
	case kind == endSessionsCommand:
		for r.More() {
			m.endSessions([]tree.SessionID{tree.SessionID(r.Uint())}, now)
		}
	case kind == expireNodesCommand:
		for r.More() {
			m.tree.Expire(string(r.Bytes()), tree.Revision(r.Uint()), now)
		}
	case kind == mountCommand:
		created, err := m.tree.Mount(string(r.Bytes()), r.Uint(), now)
		result, m.mountChanged = wire.AppendUints(appendFailure(result, err), uint64(created), uint64(now)), true
	case kind == sealCommand && !m.isRoot():
		result, m.mountChanged = appendFailure(result, m.tree.Seal()), true
	case kind == unmountCommand:
		m.tree.Unmount(string(r.Bytes()), r.Uint(), tree.Revision(r.Uint()), now)
	case kind == rebirthCommand:
		m.rebirth(r.Uint(), now)
	default:
		return nil, fmt.Errorf("unknown command %d; a newer version of Paddock may have written it", kind)
	}
	return result, r.End()
}

func (m *machine) endSessions(ids []tree.SessionID, now int64) {
	for _, id := range ids {
		if m.isRoot() {
			m.state.Sessions.End(id)
			m.state.Keeper.Ended(id)
			m.sessionEnded = true
		}
		m.tree.EndSession(id, now)
	}
}

func (m *machine) rebirth(floor uint64, now int64) {
	if m.isRoot() {
		for _, s := range m.state.Sessions.Sessions() {
			m.state.Sessions.End(s.ID)
		}
		m.state.Sessions.RaiseIDs(tree.SessionID(floor))
	}
	snapshot, _ := m.tree.Publish()
	m.endSessions(slices.Collect(snapshot.Owners()), now)
	// Recent revisions may themselves have come from a clock that was ahead.
	m.tree.Raise(max(tree.Revision(floor), snapshot.Revision()+rebirthGap))
}

// rebirthGap is the least by which a new cluster's revisions lead the backup's.
const rebirthGap = 1 << 32

func (m *machine) Publish() {
	snapshot, changes := m.tree.Publish()
	if m.loaded {
		m.state.Hub.Reset(uint64(m.shard.ID), snapshot)
		m.timers.reload(snapshot)
		m.state.SessionOpened.Ring()
	} else {
		m.state.Hub.Publish(uint64(m.shard.ID), snapshot, changes)
		m.timers.follow(snapshot, changes)
	}
	for _, u := range m.updates {
		m.state.Turns.note(u.path, u.member, u.lost)
	}
	// Checked only now: the janitor must see either the node or the session's end.
	if m.loaded || m.sessionEnded || slices.ContainsFunc(m.presumed, m.state.Sessions.Ended) {
		m.state.SessionEnded.Ring()
	}
	if m.loaded || m.mountChanged {
		m.state.MountChanged.Ring()
	}
	m.loaded, m.sessionEnded, m.mountChanged = false, false, false
	m.presumed, m.updates = m.presumed[:0], m.updates[:0]
}

func (m *machine) Unsaved() iter.Seq2[[]byte, []byte] {
	nodes := m.tree.Unsaved()
	if !m.isRoot() {
		return nodes
	}
	sessions := m.state.Sessions.Unsaved()
	return func(yield func(key, value []byte) bool) {
		for key, value := range sessions {
			if !yield(key, value) {
				return
			}
		}
		nodes(yield)
	}
}

func (m *machine) Sealed() bool {
	published := m.state.Hub.Forest().Shard(uint64(m.shard.ID))
	return published != nil && published.Sealed()
}

func (m *machine) Drop() {
	m.state.Hub.Reset(uint64(m.shard.ID), nil)
	m.state.mu.Lock()
	defer m.state.mu.Unlock()
	delete(m.state.timers, m.shard.ID)
}
