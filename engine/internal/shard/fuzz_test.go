package shard_test

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/paddock/paddock/engine/internal/shard"
	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/replication"
	"github.com/paddock/paddock/tree"
)

var (
	root    = replication.Shard{ID: replication.Root}
	mounted = replication.Shard{ID: 2, Label: "/m", Seed: wire.AppendUints(nil, 5, 1)}
	origin  = replication.Origin{Member: 1, Boot: 1, Time: 1}
)

// A replica is a machine and what it has saved.
type replica struct {
	replication.Machine
	state   *shard.State
	records map[string][]byte
}

func load(s replication.Shard, records map[string][]byte) (replica, error) {
	r := replica{state: shard.NewState(), records: map[string][]byte{}}
	r.Machine = r.state.NewMachine(s)
	maps.Copy(r.records, records)
	err := r.Load(func(yield func(key, value []byte) bool) {
		for _, key := range slices.Sorted(maps.Keys(records)) {
			if !yield([]byte(key), records[key]) {
				return
			}
		}
	})
	if err == nil {
		r.Publish()
	}
	return r, err
}

// run applies a command, and saves the outcome unless it is not understood.
func (r replica) run(from replication.Origin, command []byte) ([]byte, error) {
	result, err := r.Apply(from, command, nil)
	if err != nil {
		return nil, err
	}
	r.Publish()
	for key, value := range r.Unsaved() {
		if r.records[string(key)] = bytes.Clone(value); value == nil {
			delete(r.records, string(key))
		}
	}
	return result, nil
}

func txn(t testing.TB, ops ...tree.Op) []byte { return testkit.Must(shard.AppendTxn(nil, ops))(t) }

// furnished returns a root shard with every kind of record.
func furnished(t testing.TB) replica {
	r := testkit.Must(load(root, nil))(t)
	for _, command := range [][]byte{
		shard.OpenSession(time.Second),
		txn(t,
			tree.Create("/box/", []byte("mine"), tree.Sequential(), tree.Ephemeral(1), tree.ContainerParents()),
			tree.Create("/timed", nil, tree.TTL(time.Nanosecond)),
			tree.SetQuota("/box", tree.Quota{Nodes: 5}),
		),
		shard.Mount("/m", mounted.ID),
	} {
		testkit.Must(r.run(origin, command))(t)
	}
	return r
}

func seedCommands(t testing.TB) [][]byte {
	var expiry []byte
	state := furnished(t).state
	testkit.Eventually(t, "the TTL node is due", func() bool { expiry, _ = state.ExpireNodes(root.ID); return expiry != nil })
	return [][]byte{
		txn(t, tree.Create("/m/e", nil, tree.Ephemeral(1))), txn(t, tree.Put("/timed/child", []byte("x")), tree.DeleteAll("/box")),
		testkit.Must(shard.AppendUpdate(nil, []tree.Op{tree.Set("/timed", nil, 7)}))(t),
		shard.OpenSession(time.Minute), shard.Renew(), shard.EndSessions([]tree.SessionID{1, 9}), expiry,
		shard.Lapse(lease.Lapse{Member: 1, Renewal: 1, Silence: time.Second}),
		shard.Mount("/m/n", 3), shard.Seal(), shard.Unmount("/m", mounted.ID, 100), shard.Rebirth(time.Unix(1, 0)), {}, {0xff},
	}
}

// A replica that restarts before every command must agree with one that never does.
func FuzzCommands(f *testing.F) {
	seeds := seedCommands(f)
	for i, command := range seeds {
		f.Add(command, seeds[(i+1)%len(seeds)], uint8(i))
		f.Add(command, command[:len(command)/2], uint8(0))
	}
	f.Fuzz(func(t *testing.T, first, second []byte, reboots uint8) {
		for s, steady := range map[*replication.Shard]replica{&root: furnished(t), &mounted: testkit.Must(load(mounted, nil))(t)} {
			from := origin
			for i, command := range [][]byte{first, second, txn(t, tree.Put("/m/last", nil))} {
				from.Boot += uint64(reboots >> i & 1)
				restarted := testkit.Must(load(*s, steady.records))(t)
				want, wantErr := steady.run(from, command)
				got, err := restarted.run(from, command)
				if !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
					t.Fatalf("command %d gave %x, %v after a restart, and %x, %v without", i, got, err, want, wantErr)
				} else if err != nil {
					break // the member stops
				}
				if !reflect.DeepEqual(restarted.records, steady.records) {
					t.Fatalf("command %d saved %q after a restart, and %q without", i, restarted.records, steady.records)
				}
				steady.state.ExpireNodes(s.ID)
			}
		}
	})
}

// Whatever is put in place of a record is refused, or else leaves a state that works.
func FuzzRecords(f *testing.F) {
	whole, commands := furnished(f).records, seedCommands(f)
	for key, value := range whole {
		f.Add(key, value)
		f.Add(key, value[:len(value)/2])
		f.Add(key, []byte{})
		f.Add(key+"x", value)
	}
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		records := maps.Clone(whole)
		if records[key] = value; len(value) == 0 {
			delete(records, key)
		}
		r, err := load(root, records)
		if err != nil {
			return
		}
		for _, command := range commands {
			if _, err := r.run(origin, command); err == nil {
				testkit.Must(load(root, r.records))(t)
			}
		}
	})
}

func TestCommandsThatAreNotUnderstoodStopTheMember(t *testing.T) {
	for _, c := range []struct {
		shard   replication.Shard
		command []byte
	}{
		{root, nil}, {root, []byte{0xff}}, {root, shard.Seal()}, {root, append(shard.Renew(), 0)},
		{root, shard.OpenSession(time.Second)[:2]}, {mounted, shard.OpenSession(time.Second)}, {mounted, shard.Renew()},
	} {
		if _, err := testkit.Must(load(c.shard, nil))(t).run(origin, c.command); err == nil {
			t.Errorf("shard %d took command %x", c.shard.ID, c.command)
		}
	}
}
