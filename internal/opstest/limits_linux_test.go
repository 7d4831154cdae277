package opstest

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
)

// inOwnProcess reports whether this process runs just the one test. If not, it
// starts one that does, which must pass and write nothing to stderr.
func inOwnProcess(t *testing.T) bool {
	t.Helper()
	const marker = "PADDOCK_OPSTEST_CHILD"
	if os.Getenv(marker) != "" {
		return true
	}
	t.Parallel()
	var stderr strings.Builder
	child := exec.CommandContext(t.Context(), testkit.Must(os.Executable())(t), "-test.run=^"+t.Name()+"$", "-test.timeout=5m", "-test.v")
	child.Env, child.Stderr = append(os.Environ(), marker+"=1"), &stderr
	if stdout, err := child.Output(); err != nil || stderr.Len() > 0 || !strings.Contains(string(stdout), "--- PASS: "+t.Name()) {
		t.Fatalf("the process ended with %v\n%s%s", err, stdout, &stderr)
	}
	return false
}

func limit(t *testing.T, resource int, to uint64) (lift func()) {
	t.Helper()
	var former syscall.Rlimit
	testkit.OK(t, syscall.Getrlimit(resource, &former))
	testkit.OK(t, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: to, Max: former.Max}))
	lift = func() { testkit.OK(t, syscall.Setrlimit(resource, &former)) }
	t.Cleanup(lift)
	return lift
}

func TestHostOutlivesAProcessLimit(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	for name, c := range map[string]struct {
		resource int
		to       uint64
		cause    error
	}{
		"file size":   {syscall.RLIMIT_FSIZE, 64 << 10, syscall.EFBIG},
		"descriptors": {syscall.RLIMIT_NOFILE, 0, syscall.EMFILE},
	} {
		t.Run(name, func(t *testing.T) {
			config := engine.Config{Dir: t.TempDir()}
			eng := open(t, config)
			j, held := newJournal(t, eng), newTenant(t, eng)
			lift := limit(t, c.resource, c.to)
			var err error
			for ctx := testkit.Context(t); err == nil; {
				err = j.write(ctx, eng, 16<<10)
			}
			testkit.Is(t, err, engine.ErrDiskFailed, c.cause)
			checkFenced(t, eng, held, c.cause)
			testkit.OK(t, eng.Close())
			testkit.Is(t, tryMember(t, config, func(eng *engine.Engine) error { return j.write(testkit.Context(t), eng, 128<<10) }), c.cause)
			lift()
			j.resume(t, open(t, config))
		})
	}
}

func TestOpenSurvivesEachShortageOfDescriptors(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	config := engine.Config{Dir: t.TempDir()}
	eng := open(t, config)
	j := newJournal(t, eng)
	testkit.OK(t, eng.Close())
	before := len(testkit.Must(os.ReadDir("/proc/self/fd"))(t))
	for allowed := uint64(0); ; allowed++ {
		lift := limit(t, syscall.RLIMIT_NOFILE, allowed)
		err := tryMember(t, config, func(eng *engine.Engine) error { return j.write(testkit.Context(t), eng, smallWrite) })
		if lift(); err == nil {
			break
		} else if !errors.Is(err, syscall.EMFILE) || errors.Is(err, engine.ErrDamaged) {
			t.Fatalf("with %d descriptors: %v", allowed, err)
		}
	}
	if after := len(testkit.Must(os.ReadDir("/proc/self/fd"))(t)); after > before {
		t.Errorf("%d descriptors were left open", after-before)
	}
	j.resume(t, open(t, config))
}

func TestMemberAcceptsAgainOnceThereAreDescriptors(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	s := newSite(t, 1)
	log := keepLog(&s.configs[0])
	j := s.found()
	caller := testkit.Must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))(t)
	defer syscall.Close(caller)
	lift := limit(t, syscall.RLIMIT_NOFILE, 0)
	own := testkit.Must(netip.ParseAddrPort(s.addr(0)))(t)
	testkit.OK(t, syscall.Connect(caller, &syscall.SockaddrInet4{Addr: own.Addr().As4(), Port: int(own.Port())}))
	log.await(t, "too many open files")
	j.resume(t, s.engines[0])
	lift()
	j.resume(t, open(t, s.observer("o")))
}
