package engine_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
)

// fingerprint maps all that is in dir to a digest of its contents.
func fingerprint(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		contents, _ := os.ReadFile(path) // a directory has none
		files[path] = fmt.Sprintf("%.8x", sha256.Sum256(contents))
		return nil
	})
	return files
}

// refusal returns the error of an Open that must fail.
func refusal(t *testing.T, config engine.Config) error {
	t.Helper()
	eng, err := engine.Open(config)
	if err == nil {
		_ = eng.Close()
		t.Fatalf("opened with %+v", config)
	}
	return err
}

func refuseUntouched(t *testing.T, config engine.Config, reason string) {
	t.Helper()
	before, err := fingerprint(config.Dir), refusal(t, config)
	testkit.Is(t, err, engine.ErrWrongDirectory)
	require(t, strings.Contains(err.Error(), reason), "%q does not say %q", err, reason)
	equal(t, fingerprint(config.Dir), before)
}

// refuseInUse allows for the directory's owner writing to it meanwhile.
func refuseInUse(t *testing.T, dir string) {
	t.Helper()
	testkit.Eventually(t, "a refusal leaves the directory as it was", func() bool {
		before := fmt.Sprint(fingerprint(dir))
		testkit.Is(t, refusal(t, engine.Config{Dir: dir}), engine.ErrWrongDirectory)
		return fmt.Sprint(fingerprint(dir)) == before
	})
}

func TestDirectoryInUseByThisProcessIsRefused(t *testing.T) {
	t.Parallel()
	dir, alias := t.TempDir(), filepath.Join(t.TempDir(), "alias")
	u := use(t, open(t, engine.Config{Dir: dir}))
	u.put("/x", "before")
	testkit.OK(t, os.Symlink(dir, alias))
	refuseInUse(t, dir)
	refuseInUse(t, alias+"/")
	equal(t, u.put("/x", "after").Version, 1)

	// With POSIX locks, closing any descriptor of the file would have unlocked it.
	rival := newHost(t, dir, "")
	output, err := rival.CombinedOutput()
	require(t, err != nil && bytes.Contains(output, []byte(engine.ErrWrongDirectory.Error())), "another process got %v: %s", err, output)
}

func TestDirectoryInUseByAnotherProcessIsRefused(t *testing.T) {
	t.Parallel()
	refuseInUse(t, startHost(t, "").dir)
}

func TestDirectoryOfAnotherMemberOrClusterIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	configs := realConfigs(t, 3)
	engines := openAll(t, configs)
	written := use(t, engines[0]).put("/x", "kept")
	closeAll(t, engines)

	swapped := configs[1]
	swapped.Dir = configs[0].Dir
	refuseUntouched(t, swapped, `"m0"`)
	foreign := configs[0]
	foreign.Peers = map[string]string{"m0": testkit.FreeAddr(t), "stranger": testkit.FreeAddr(t)}
	refuseUntouched(t, foreign, "cluster")
	refuseUntouched(t, engine.Config{Dir: configs[0].Dir, Name: "m0"}, "cluster")
	refuseUntouched(t, engine.Config{Dir: configs[0].Dir}, `"m0"`)

	equal(t, use(t, openAll(t, configs)[0]).get("/x"), written)
}

func TestDirectoryOfANewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	config := engine.Config{Dir: t.TempDir()}
	closeAll(t, openAll(t, []engine.Config{config}))
	for _, file := range testkit.Must(filepath.Glob(filepath.Join(config.Dir, "*")))(t) {
		if contents, _ := os.ReadFile(file); bytes.HasPrefix(contents, []byte(`{"Format":`)) {
			testkit.OK(t, os.WriteFile(file, bytes.Replace(contents, []byte(`"Format":`), []byte(`"Format":9`), 1), 0o600))
		}
	}
	refuseUntouched(t, config, "newer version")
}

func TestFileInPlaceOfTheDirectoryIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	testkit.OK(t, os.WriteFile(file, []byte("mine"), 0o600))
	refuseUntouched(t, engine.Config{Dir: file}, file)
}
