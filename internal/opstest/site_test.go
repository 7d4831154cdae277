package opstest

import (
	"bytes"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
)

const secret = "what the members of a test share"

// A site is members with real directories and loopback sockets. A test may change
// a member's configuration before it starts.
type site struct {
	t       testing.TB
	configs []engine.Config
	engines []*engine.Engine
}

// newSite configures voters named "a", "b" and so on, and starts none.
func newSite(t testing.TB, voters int) *site {
	s, peers := &site{t: t, engines: make([]*engine.Engine, voters)}, map[string]string{}
	for i := range voters {
		name := string(rune('a' + i))
		peers[name] = testkit.FreeAddr(t)
		s.configs = append(s.configs, engine.Config{Dir: t.TempDir(), Name: name, Peers: peers, Secret: secret})
	}
	return s
}

func (s *site) addr(i int) string { return s.configs[i].Peers[s.configs[i].Name] }

// observer configures a member that is not among the Peers.
func (s *site) observer(name string) engine.Config {
	config := s.configs[0]
	config.Dir, config.Name, config.Addr = s.t.TempDir(), name, testkit.FreeAddr(s.t)
	return config
}

func (s *site) configure(change func(config *engine.Config)) {
	for i := range s.configs {
		change(&s.configs[i])
	}
}

func (s *site) start(i int) *engine.Engine {
	s.t.Helper()
	s.engines[i] = open(s.t, s.configs[i])
	return s.engines[i]
}

func (s *site) startAll() {
	s.t.Helper()
	for i := range s.configs {
		s.start(i)
	}
}

// found starts all, and returns once they have the mount and a few writes.
func (s *site) found() *journal {
	s.t.Helper()
	s.startAll()
	j := newJournal(s.t, s.engines[0])
	j.check(s.t, s.engines...)
	return j
}

func (s *site) stop(i int) {
	s.t.Helper()
	testkit.OK(s.t, s.engines[i].Close())
}

func (s *site) stopAll() {
	s.t.Helper()
	for i := range s.engines {
		s.stop(i)
	}
}

// restart returns once the member is ready, as a deploy waits before the next.
func (s *site) restart(i int) {
	s.t.Helper()
	s.stop(i)
	testkit.OK(s.t, s.start(i).Sync(testkit.Context(s.t)))
}

// imageOf copies a directory as it is at one moment, though a member be running.
func imageOf(t testing.TB, dir string) (image fstest.MapFS) {
	t.Helper()
	testkit.Eventually(t, "the directory is still", func() bool {
		before, files := image, os.DirFS(dir)
		image = fstest.MapFS{}
		err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				image[name] = &fstest.MapFile{}
				image[name].Data, err = fs.ReadFile(files, name)
			}
			return err
		})
		return err == nil && reflect.DeepEqual(image, before)
	})
	return image
}

func dirWith(t testing.TB, files fs.FS) string {
	t.Helper()
	dir := t.TempDir()
	testkit.OK(t, os.CopyFS(dir, files))
	return dir
}

// A logbook keeps what a member logs.
type logbook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func keepLog(config *engine.Config) *logbook {
	book := new(logbook)
	config.Logger = slog.New(slog.NewTextHandler(book, nil))
	return book
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logbook) await(t *testing.T, words string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the log:\n%s", l)
		}
	}()
	testkit.Eventually(t, "the log says "+words, func() bool { return strings.Contains(l.String(), words) })
}
