package store

import (
	"strings"
	"testing"

	"github.com/cockroachdb/pebble"

	"github.com/paddock/paddock/internal/testkit"
)

func TestWitnessesShowWhatIsLost(t *testing.T) {
	lose := func(k []byte) func(*rig) {
		return func(r *rig) { testkit.OK(r.t, r.db.Delete(k, pebble.Sync)) }
	}
	for words, harm := range map[string]func(*rig){
		"writes that were synced": func(r *rig) { r.syncs.file.Overwrite(encodeSyncCount(r.syncs.count + 1)) },
		"is unreadable":           func(r *rig) { r.syncs.file.Overwrite([]byte{1}) },
		"stored state is missing": lose(key(trailSpace, 2)),
		"gap after entry 5":       lose(key(entrySpace, 1, 6)),
		"end of a log is missing": lose(key(entrySpace, 1, 7)),
		"do not fit":              lose(key(appliedSpace, 1)),
	} {
		t.Run(words, func(t *testing.T) {
			r := newRig(t)
			r.append(1, 1, 2, 7)
			r.Shard(1).Save(2, state{"a": "2"}.records)
			r.Shard(1).Save(3, state{"b": "3"}.records)
			harm(r)
			for _, err := range []error{r.reopen(), r.open(false)} {
				if testkit.Is(t, err, ErrDamaged); !strings.Contains(err.Error(), words) {
					t.Fatal(err)
				}
			}
		})
	}
}

func TestSyncCountMayLag(t *testing.T) {
	r := newRig(t)
	r.append(1, 1, 2, 3)
	r.syncs.file.Overwrite(encodeSyncCount(0))
	testkit.OK(t, r.reopen())
	r.checkCommands(1, "1/2 1/3")
}

func TestTrailShowsAHoleAfterItHasWrappedRound(t *testing.T) {
	r := newRig(t)
	const last = trailLength + 10
	r.append(1, 1, 2, last)
	for index := uint64(2); index <= last; index++ {
		r.Shard(1).Save(index, state{}.records)
	}
	testkit.OK(t, r.reopen())
	testkit.OK(t, r.db.Set(key(trailSpace, 5), []byte{5}, pebble.Sync)) // what the lost batch had replaced
	testkit.Is(t, r.reopen(), ErrDamaged)
}

func TestUsedDatabaseIsNeverTakenForANewOne(t *testing.T) {
	r := newRig(t)
	r.close()
	testkit.Is(t, r.open(true), ErrDamaged)
	testkit.OK(t, r.open(false))
}
