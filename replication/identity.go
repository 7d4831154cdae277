package replication

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
)

// formatVersion covers the data directory, log entries, snapshots, backups and
// the greeting. Each of them carries it.
const formatVersion = 1

// An identity is what a member knows of itself. It has a file of its own, so
// that a directory can be judged, and refused, without opening its database.
type identity struct {
	Format int
	Name   string // empty for a lone member that was never given one
	Disk   uint64
	Boot   uint64 // 0 until the database has been made

	Cluster  uint64   // 0 until it has founded or joined one
	ID       MemberID // its id there
	Founders []Member // whose disks may start the root shard
	Backup   uint64   // names the backup that its cluster began from, or will
	Roster   roster

	// Damage is why the directory must not be used again, when only the other
	// members could tell.
	Damage string `json:",omitempty"`
}

func newIdentity(name string) *identity {
	return &identity{Format: formatVersion, Name: name, Disk: randomID()}
}

func randomID() uint64 { return rand.Uint64() | 1 }

// database names the database's directory. Recovery writes a new one, and
// switches to it by replacing the identity.
func (id *identity) database() string { return fmt.Sprintf("%s%016x", databasePrefix, id.Disk) }

const databasePrefix = "db-"

func (id *identity) self() Member {
	self, _ := id.Roster.member(id.ID)
	return self
}

// encode gives a line of JSON and a line with its checksum.
func (id *identity) encode() []byte {
	line := mustJSON(id)
	return fmt.Appendf(line, "\n%08x\n", crc32.ChecksumIEEE(line))
}

func decodeIdentity(contents []byte) (*identity, error) {
	line, sum, _ := bytes.Cut(contents, []byte("\n"))
	id := new(identity)
	err := json.Unmarshal(line, id)
	switch {
	case id.Format > formatVersion:
		return nil, fmt.Errorf("%w: its format is %d: %w", ErrWrongDirectory, id.Format, errNewerFormat)
	case err == nil && string(bytes.TrimSpace(sum)) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(line)):
		err = errors.New("checksum mismatch")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrDamaged, identityFile, err)
	}
	return id, nil
}

// checkName refuses another member's directory.
func (id *identity) checkName(name string) error {
	if id.Name != "" && id.Name != name {
		return fmt.Errorf("%w: it belongs to member %q, and Config.Name is %q", ErrWrongDirectory, id.Name, name)
	}
	return nil
}

// check refuses a directory that does not go with the configuration.
func (id *identity) check(config Config) error {
	if err := id.checkName(config.Name); err != nil {
		return err
	}
	if id.Damage != "" {
		return fmt.Errorf("%w: %s", ErrDamaged, id.Damage)
	}
	if id.Roster.forgot(id.ID) && config.wantsVote() {
		return fmt.Errorf("%w; empty its directory to join again", ErrRemoved)
	}
	var voters []string
	for _, m := range id.Roster.Members {
		if m.Role == Voter && m.ID != id.ID {
			voters = append(voters, m.Name)
		}
	}
	listed := func(m Member) bool { return m.Name != config.Name && config.Peers[m.Name] != "" }
	onlyItself := len(config.Peers) == 1 && config.wantsVote() // the roster has the others' addresses
	if len(voters) == 0 || onlyItself || slices.ContainsFunc(slices.Concat(id.Founders, id.Roster.Members), listed) {
		return nil
	}
	return fmt.Errorf("%w: it belongs to a cluster with %q, and Config.Peers names none of them", ErrWrongDirectory, voters)
}

// identity returns the member's identity, which the caller must not change.
func (n *Node) identity() *identity { return n.id.Load() }

// amend durably changes the identity. Nobody sees the change before that.
func (n *Node) amend(edit func(id *identity)) error {
	n.amending.Lock()
	defer n.amending.Unlock()
	next := *n.identity()
	edit(&next)
	if err := n.home.writeIdentity(&next); err != nil {
		return err
	}
	n.id.Store(&next)
	n.changed.Notify()
	return nil
}

// roster returns the newest roster that the member has seen.
func (n *Node) roster() roster {
	members := n.identity().Roster
	if applied := n.directory().Roster; applied.Version > members.Version {
		return applied
	}
	return members
}

// learn keeps a newer roster, and stops the member if that shows it to be an
// impostor or an outcast.
func (n *Node) learn(members roster) {
	if members.Version > n.identity().Roster.Version {
		_ = n.amend(func(id *identity) {
			if members.Version > id.Roster.Version {
				id.Roster = members
			}
		})
	}
	id := n.identity()
	if n.settled.Load() && id.Roster.forgot(id.ID) {
		n.stop(ErrRemoved)
	}
	n.checkRun(id.self().Run)
}

// checkRun stops the member if the cluster has seen a run of it that its own
// directory does not remember.
func (n *Node) checkRun(seen Run) {
	if seen.supersedes(n.run) {
		n.condemn("it is an old copy: the cluster has seen a later run of this member")
	}
}

// condemn stops the member, for good, because it has forgotten what it promised
// its peers.
func (n *Node) condemn(reason string) {
	reason += "; empty the directory, and the member will join again"
	cause := fmt.Errorf("%w: %s", ErrDamaged, reason)
	n.stop(cause)
	_ = n.amend(func(id *identity) { id.Damage = reason })
}
