package lease_test

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

// These tests run on synctest's clock, so their sleeps are exact and take no time.

const member, boot = 7, 1

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v; want %v", got, want)
	}
}

func lapsed(table *lease.Table, rate float64) (ids []tree.SessionID) {
	lapses, _ := table.Lapses(rate)
	for _, lapse := range lapses {
		ids = append(ids, table.Lapsed(lapse)...)
	}
	return ids
}

type store map[string][]byte

// reload saves a table's changes, and loads all that has been saved.
func (s store) reload(t *testing.T, table *lease.Table) *lease.Table {
	for key, value := range table.Unsaved() {
		if s[string(key)] = value; value == nil {
			delete(s, string(key))
		}
	}
	loaded := lease.NewTable()
	for _, key := range slices.Sorted(maps.Keys(s)) {
		testkit.OK(t, loaded.LoadRecord([]byte(key), s[key]))
	}
	return loaded
}

func TestEachSessionLapsesAtItsOwnTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := lease.NewTable()
		short, long := table.Open(member, boot, 2*time.Second), table.Open(member, boot, 4*time.Second)
		time.Sleep(2*time.Second - 1)
		_, next := table.Lapses(1)
		equal(t, next, 1)
		equal(t, lapsed(table, 1), nil)
		time.Sleep(time.Nanosecond)
		equal(t, lapsed(table, 1), []tree.SessionID{short})
		equal(t, lapsed(table, 2), []tree.SessionID{short, long})
	})
}

func TestLapseDoesNothingOnceItsMemberHasBeenHeard(t *testing.T) {
	for name, hear := range map[string]func(*lease.Table, tree.SessionID){
		"renewal":     func(table *lease.Table, _ tree.SessionID) { table.Renew(member) },
		"new session": func(table *lease.Table, _ tree.SessionID) { table.Open(member, boot, time.Second) },
		"fresh start": func(table *lease.Table, id tree.SessionID) { table.End(id); table.Open(member, boot, time.Second) },
	} {
		synctest.Test(t, func(t *testing.T) {
			table := lease.NewTable()
			id := table.Open(member, boot, time.Second)
			time.Sleep(time.Second)
			lapses, _ := table.Lapses(1)
			table.Renew(member + 1)
			equal(t, table.Lapsed(lapses[0]), []tree.SessionID{id})
			if hear(table, id); table.Lapsed(lapses[0]) != nil {
				t.Errorf("a lapse outlived a %s", name)
			}
		})
	}
}

func TestLoadedTableKnowsWhatTheSavedOneDid(t *testing.T) {
	table, disk := lease.NewTable(), store{}
	kept, ended := table.Open(member, boot, time.Second), table.Open(member+1, boot, time.Minute)
	equal(t, disk.reload(t, table).Sessions(), table.Sessions())
	table.End(ended)

	loaded := disk.reload(t, table)
	equal(t, loaded.Sessions(), []lease.Session{{ID: kept, Member: member, TTL: time.Second}})
	equal(t, []bool{loaded.Ended(kept), loaded.Ended(ended), loaded.Ended(ended + 1)}, []bool{false, true, false})
	equal(t, loaded.Superseded(member, boot), nil)
	equal(t, loaded.Superseded(member, boot+1), []tree.SessionID{kept})
	equal(t, loaded.Open(member, boot, time.Second), ended+1)
}

func TestSnapshotRestartsOnlyTheTimersOfRenewalsThatAreNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower, disk := lease.NewTable(), lease.NewTable(), store{}
		silent := leader.Open(member, boot, time.Second)
		leader.Open(member+1, boot, time.Second)
		follower.Replace(disk.reload(t, leader))
		time.Sleep(time.Second)
		leader.Renew(member + 1)
		follower.Replace(disk.reload(t, leader))
		equal(t, lapsed(follower, 1), []tree.SessionID{silent})
	})
}
