package replication

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paddock/paddock/replication/internal/store"
)

// Restore fills an unused directory from a backup, so that the member, when it
// opens, founds a new cluster with that state. Each machine first applies the
// rebirth command, which tells it that the old cluster is gone.
func Restore(config Config, backup io.Reader, rebirth []byte) error {
	return refound(config, rebirth, func(r refounding, id *identity) error {
		if r.former != nil {
			return fmt.Errorf("%w: a member has used it; restore into an empty one", ErrWrongDirectory)
		}
		source, err := openBackup(backup)
		if err != nil {
			return err
		}
		return r.fill(id, source)
	})
}

// Recover is Restore from what the member's own directory holds, in place. That
// includes the end of its logs, which the lost members may have committed.
func Recover(config Config, rebirth []byte) error {
	return refound(config, rebirth, func(r refounding, id *identity) error {
		if r.former == nil || r.former.Cluster == 0 {
			return fmt.Errorf("%w: it holds no cluster's data", ErrWrongDirectory)
		} else if err := r.former.checkName(config.Name); err != nil {
			return err
		}
		old, err := r.home.openStore(r.former)
		if err != nil {
			return err
		}
		defer old.Close()
		return r.fill(id, survivorSource{old, r.former.ID})
	})
}

// A source has the state of a cluster that is gone.
type source interface {
	// load brings a shard's state into memory. What it reads from records it also
	// hands to copied; the rest is left among the state's unsaved changes.
	load(shard Shard, into *state, copied recordSink) error
	// finish returns the name of what was read.
	finish() (uint64, error)
}

// A refounding writes a new database, and then the identity that puts it in
// force. Until that, the directory is as it was.
type refounding struct {
	config  Config
	home    *home
	former  *identity // nil in an unused directory
	rebirth []byte
}

func refound(config Config, rebirth []byte, work func(refounding, *identity) error) (err error) {
	if !config.wantsVote() {
		return errors.New("paddock: only a member that is in its own Peers can found a cluster")
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w (in %s)", err, config.Dir)
		}
	}()
	r := refounding{config: config.withDefaults(), rebirth: rebirth}
	if r.home, err = openHome(r.config.Sandbox.FS, config.Dir, func(error) {}); err != nil {
		return err
	}
	defer r.home.close()
	if r.former, err = r.home.readIdentity(); err != nil {
		return err
	}
	id := newIdentity(config.Name)
	if err := work(r, id); err != nil {
		r.home.sweep(r.former)
		return err
	}
	id.Boot = 1
	if err = r.home.writeIdentity(id); err == nil {
		r.home.sweep(id)
	} else if r.former == nil {
		_ = r.home.fence.FS.Remove(r.home.path(identityFile))
		r.home.sweep(nil)
	} // otherwise either identity may be the one that lasts, so both databases stay
	return err
}

// fill writes the database of the new identity.
func (r refounding) fill(id *identity, old source) error {
	fresh, err := r.home.openStore(id)
	if err != nil {
		return err
	}
	self := Member{ID: 1, Name: cmp.Or(id.Name, unnamed), Addr: r.config.Addr, Role: Voter, Disk: id.Disk}
	d := foundingDirectory([]Member{self})
	for i := 0; i < len(d.Shards) && err == nil; i++ { // the root brings the others
		if shard := d.Shards[i]; shard.Started() {
			err = seed(fresh.Shard(uint64(shard.ID)), []MemberID{self.ID}, func(put recordSink) error {
				return r.copyShard(old, shard, d, put)
			})
		}
	}
	if err == nil {
		id.Backup, err = old.finish()
	}
	fresh.Close()
	return cmp.Or(r.home.fence.Err(), err)
}

// copyShard writes a shard's records, and over them what the new cluster
// changes: the members, the ledger, and whatever the machine makes of rebirth.
func (r refounding) copyShard(old source, shard Shard, d *directory, put recordSink) error {
	s := newState(r.config.NewMachine(shard))
	if err := old.load(shard, s, put); err != nil {
		return err
	}
	if _, err := s.machine.Apply(Origin{Time: r.config.Sandbox.Now().UnixNano()}, r.rebirth, nil); err != nil {
		return err
	}
	s.ledger = ledger{}
	if shard.ID == Root {
		if s.directory == nil {
			return badBackup(errors.New("it has no root shard"))
		}
		d.LastShard, d.Shards = s.directory.LastShard, s.directory.Shards
		s.directory = d.foundedAnew()
	}
	for k, value := range s.unsaved() {
		put(k, value)
	}
	return nil
}

// foundedAnew returns the directory with its present voters as every shard's founders.
func (d directory) foundedAnew() *directory {
	d.Shards = slices.Clone(d.Shards)
	for i := range d.Shards {
		if d.Shards[i].Started() {
			d.Shards[i].Founders = d.Roster.voters()
		}
	}
	return &d
}

func copying(records store.Records, copied recordSink) store.Records {
	return func(yield func(k, value []byte) bool) {
		for k, value := range records {
			if copied(k, value); !yield(k, value) {
				return
			}
		}
	}
}

// A survivorSource reads a stopped member's store, and changes nothing in it.
type survivorSource struct {
	store  *store.Store
	member MemberID
}

func (s survivorSource) load(shard Shard, into *state, copied recordSink) error {
	disk := s.store.Shard(uint64(shard.ID))
	stored := disk.Freeze()
	defer stored.Close()
	// A founder with no state has yet to start the shard, so it has seen nothing there.
	if stored.Index == 0 && (shard.ID == Root || !slices.Contains(shard.Founders, s.member)) {
		return fmt.Errorf("%w: it had not yet received all of the cluster's data", ErrWrongDirectory)
	}
	err := cmp.Or(into.load(copying(stored.Records(), copied)), stored.Err())
	if err == nil {
		err = disk.Commands(into.apply)
	}
	if err != nil {
		return fmt.Errorf("%w: shard %d: %w", ErrDamaged, shard.ID, err)
	}
	return nil
}

func (survivorSource) finish() (uint64, error) { return randomID(), nil }
