package opstest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

// harms yields what may become of a file; nil stands for its deletion.
func harms(name string, image fstest.MapFS, earlier []fstest.MapFS) iter.Seq2[string, *fstest.MapFile] {
	data, all := image[name].Data, map[string]*fstest.MapFile{"deleted": nil}
	if used := len(bytes.TrimRight(data, "\x00")); used > 0 { // a log ends in zeros
		for _, at := range []int{0, used / 3, used * 2 / 3, used * 9 / 10, used - 1} {
			flipped := bytes.Clone(data)
			flipped[at] ^= 1 << (at % 8)
			all[fmt.Sprint("flipped at ", at)] = &fstest.MapFile{Data: flipped}
			all[fmt.Sprint("cut at ", at)] = &fstest.MapFile{Data: data[:at]}
		}
	}
	for i, old := range earlier {
		if file := old[name]; file != nil && !bytes.Equal(file.Data, data) {
			all[fmt.Sprint("rolled back to ", i)] = file
		}
	}
	return maps.All(all)
}

// checkWholeOrDamaged opens a directory twice, since the first refusal must not
// make it look sound.
func checkWholeOrDamaged(t *testing.T, config engine.Config, image fstest.MapFS, want []tree.Node) {
	t.Helper()
	config.Dir = dirWith(t, image)
	for attempt := range 2 {
		err := tryMember(t, config, func(eng *engine.Engine) error {
			err := eng.Sync(testkit.Context(t))
			if got := contents(eng); err == nil && !reflect.DeepEqual(got, want) {
				err = fmt.Errorf("it serves another tree, of %d nodes and not %d", len(got), len(want))
			}
			return err
		})
		if err == nil {
			return
		} else if !errors.Is(err, engine.ErrDamaged) {
			t.Fatalf("opening %d: %v", attempt+1, err)
		}
	}
}

func TestDamagedDirectoryRecoversFullyOrIsRefused(t *testing.T) {
	t.Parallel()
	config := engine.Config{Dir: t.TempDir(), Sandbox: &sandbox.Sandbox{LogBudget: 2 * smallLog}}
	eng := open(t, config)
	j := newJournal(t, eng)
	var earlier []fstest.MapFS
	for range 3 {
		earlier = append(earlier, imageOf(t, config.Dir))
		testkit.OK(t, eng.Close())
		eng = open(t, config)
		j.fill(t, eng, 70)
	}
	earlier = append(earlier, imageOf(t, config.Dir))
	j.fill(t, eng, 6)
	want, images := contents(eng), map[string]fstest.MapFS{"running": imageOf(t, config.Dir)}
	testkit.OK(t, eng.Close())
	images["closed"] = imageOf(t, config.Dir)

	for state, image := range images {
		names := slices.Sorted(maps.Keys(image))
		if !slices.ContainsFunc(names, func(name string) bool { return path.Ext(name) == ".sst" }) {
			t.Fatalf("no table among %q", names)
		}
		j.check(t, open(t, engine.Config{Dir: dirWith(t, image)}))
		for _, name := range names {
			for harm, file := range harms(name, image, earlier) {
				t.Run(strings.Join([]string{state, path.Base(name), harm}, " "), func(t *testing.T) {
					t.Parallel()
					harmed := maps.Clone(image)
					if harmed[name] = file; file == nil {
						delete(harmed, name)
					}
					checkWholeOrDamaged(t, config, harmed, want)
				})
			}
		}
	}
}

// A manifest that forgets its newest tables takes with them the last writes of a
// quiet shard, while the busy one that filled them has moved on and shows no gap.
func TestLostTablesOfAQuietShardAreMissed(t *testing.T) {
	t.Parallel()
	// So long a log that Pebble has reused the write-ahead log with the quiet write.
	config := engine.Config{Dir: t.TempDir(), Sandbox: &sandbox.Sandbox{LogBudget: 18 << 20}}
	testkit.OK(t, openMounted(t, config).Close())
	eng, ctx := open(t, config), testkit.Context(t)
	testkit.OK(t, eng.Sync(ctx))
	old := imageOf(t, config.Dir)
	testkit.Must(eng.Create(ctx, "/quiet", nil))(t)
	for longest, ballast := uint64(0), make([]byte, 128<<10); eng.Status().Shards[1].LogBytes >= longest; {
		longest = eng.Status().Shards[1].LogBytes // until the log is trimmed
		testkit.Must(eng.Put(ctx, mount+"/ballast", ballast))(t)
	}
	image := imageOf(t, config.Dir)
	manifest := slices.Max(testkit.Must(fs.Glob(image, "*/MANIFEST-*"))(t))
	image[manifest] = old[manifest]
	checkWholeOrDamaged(t, config, image, contents(eng))
}

// The identity of a member that had yet to found its cluster must not make it
// begin again, over the data that it has had since.
func TestIdentityFromBeforeTheFoundingIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	awaitProblem(t, s.start(0), "waiting for founders b")
	s.stop(0)
	unfounded := imageOf(t, s.configs[0].Dir)["MEMBER"]
	eng := open(t, engine.Config{Dir: s.configs[0].Dir, Name: "a"})
	newJournal(t, eng)
	testkit.OK(t, eng.Close())
	image := imageOf(t, s.configs[0].Dir)
	image["MEMBER"] = unfounded
	checkWholeOrDamaged(t, engine.Config{Name: "a"}, image, contents(eng))
}

func TestRolledBackMemberIsRefusedUntilItIsEmptied(t *testing.T) {
	t.Parallel()
	for name, restarted := range map[string]bool{"to an earlier run": true, "within its run": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 3)
			j := s.found()
			moveLeader(t, s.engines[0], "a")
			old := imageOf(t, s.configs[2].Dir)
			if restarted {
				s.restart(2)
			}
			j.resume(t, s.engines...)
			s.stop(2)
			s.configs[2].Dir = dirWith(t, old)
			testkit.Is(t, refusal(t, s.configs[2]), engine.ErrDamaged)
			_, err := engine.Open(s.configs[2])
			testkit.Is(t, err, engine.ErrDamaged)
			j.resume(t, s.engines[:2]...)

			s.configs[2].Dir = t.TempDir()
			j.resume(t, s.start(2))
			awaitMembers(t, s.engines[0], "a", "b", "c")
		})
	}
}

func TestSecondProcessUnderOneNameEvictsNobody(t *testing.T) {
	t.Parallel()
	for name, copied := range map[string]bool{"with a copy of the directory": true, "with an empty directory": false} {
		for role, twin := range map[string]int{"leader": 0, "follower": 1} {
			t.Run(role+" "+name, func(t *testing.T) {
				t.Parallel()
				s := newSite(t, 3)
				j := s.found()
				moveLeader(t, s.engines[0], "a")
				held := newTenant(t, s.engines[twin])
				config := movedTo(s.configs[twin], testkit.FreeAddr(t))
				if config.Dir = t.TempDir(); copied {
					config.Dir = dirWith(t, imageOf(t, s.configs[twin].Dir))
				}
				for range 2 { // as a supervisor would try again
					testkit.Is(t, refusal(t, config), engine.ErrNameInUse)
				}
				j.resume(t, s.engines...)
				held.checkAlive(t, s.engines[2])
				awaitMembers(t, s.engines[2], "a", "b", "c")
			})
		}
	}
}
