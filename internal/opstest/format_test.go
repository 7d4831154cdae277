package opstest

import (
	"archive/zip"
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

var writeFormat = flag.Bool("write-format", false, "write testdata/format1 anew; never for a format that has been released")

const (
	formatDirectory = "testdata/format1/directory.zip"
	formatBackup    = "testdata/format1/backup"

	sampleTTL = 24 * time.Hour
)

var (
	sampleTime  = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	sampleQuota = tree.Quota{Nodes: 5, Bytes: 500}
	// Each home gets every kind of node. The last two are only in the log.
	sampleHomes = []string{"/stored", mount + "/stored", "/tail", mount + "/tail"}
)

func writeSampleHome(t *testing.T, eng *engine.Engine, home string) {
	testkit.Must(eng.Multi(testkit.Context(t),
		tree.Create(home, []byte(home)),
		tree.Create(home+"/box", nil, tree.Container()),
		tree.Create(home+"/box/item-", []byte("numbered"), tree.Sequential()),
		tree.Create(home+"/brief", []byte("\x00\xff"), tree.TTL(sampleTTL)),
		tree.Create(home+"/capped", []byte("first")),
		tree.Set(home+"/capped", []byte("second"), 0),
		tree.SetQuota(home+"/capped", sampleQuota),
	))(t)
}

func writeSamples(t *testing.T) {
	config := engine.Config{Dir: t.TempDir(), Sandbox: &sandbox.Sandbox{Now: func() time.Time { return sampleTime }}}
	eng := openMounted(t, config)
	for i, home := range sampleHomes {
		if i == 2 {
			testkit.OK(t, eng.Close()) // which stores the state
			eng = open(t, config)
		}
		writeSampleHome(t, eng, home)
	}
	newTenant(t, eng)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	testkit.OK(t, w.AddFS(imageOf(t, config.Dir)))
	testkit.OK(t, w.Close())
	testkit.OK(t, os.MkdirAll(filepath.Dir(formatDirectory), 0o755))
	testkit.OK(t, os.WriteFile(formatDirectory, archive.Bytes(), 0o644))
	testkit.OK(t, os.WriteFile(formatBackup, backupOf(t, eng), 0o644))
}

func checkSampleHome(t *testing.T, view tree.View, home string) {
	t.Helper()
	at := testkit.Must(view.Get(home))(t).Created
	want := []tree.Node{
		{Path: home, Data: []byte(home), Stat: tree.Stat{ChildVersion: 3, NumChildren: 3}},
		{Path: home + "/box", Stat: tree.Stat{Container: true, ChildVersion: 1, NumChildren: 1}},
		{Path: home + "/box/item-0000000000", Data: []byte("numbered"), Stat: tree.Stat{Sequential: true}},
		{Path: home + "/brief", Data: []byte("\x00\xff"), Stat: tree.Stat{TTL: sampleTTL}},
		{Path: home + "/capped", Data: []byte("second"), Stat: tree.Stat{Version: 1}},
	}
	for _, node := range want {
		node.Created, node.Modified, node.ChildrenModified = at, at, at
		node.CreateTime, node.ModifyTime = sampleTime, sampleTime
		got := testkit.Must(view.Get(node.Path))(t)
		got.CreateTime, got.ModifyTime = got.CreateTime.UTC(), got.ModifyTime.UTC()
		if !bytes.Equal(got.Data, node.Data) || !reflect.DeepEqual(got.Stat, node.Stat) {
			t.Errorf("got  %+v\nwant %+v", got, node)
		}
	}
	if used, limit, _ := view.Usage(home + "/capped"); limit != sampleQuota || used != (tree.Quota{Nodes: 1, Bytes: 6}) {
		t.Errorf("%s/capped uses %+v of %+v", home, used, limit)
	}
}

func checkSample(t *testing.T, eng *engine.Engine) {
	t.Helper()
	testkit.Must(eng.NewSession(testkit.Context(t)))(t) // by which the former session's nodes are gone
	testkit.OK(t, eng.Sync(testkit.Context(t)))
	view := eng.View()
	for _, home := range sampleHomes {
		checkSampleHome(t, view, home)
	}
	// Two homes came, and the session's node came and went.
	if jobs := testkit.Must(view.Get(mount))(t); !jobs.MountPoint || jobs.NumChildren != 2 || jobs.ChildVersion != 4 {
		t.Errorf("the mount point is %+v", jobs)
	}
	if nodes, sessions := len(contents(eng)), len(eng.Sessions()); nodes != 2+5*len(sampleHomes) || sessions != 1 {
		t.Errorf("there are %d nodes and %d sessions", nodes, sessions)
	}
	newJournal(t, eng).check(t, eng)
}

func TestFormatOneStillOpens(t *testing.T) {
	if *writeFormat {
		writeSamples(t)
	}
	t.Run("directory", func(t *testing.T) {
		archive := testkit.Must(zip.OpenReader(formatDirectory))(t)
		defer archive.Close()
		checkSample(t, open(t, engine.Config{Dir: dirWith(t, archive)}))
	})
	t.Run("backup", func(t *testing.T) { checkSample(t, restored(t, testkit.Must(os.ReadFile(formatBackup))(t))) })
}
