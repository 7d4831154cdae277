//go:build unix

package faulttest

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

// A fleet is three applications, each in a process of its own.
type fleet struct {
	t         *testing.T
	peers     string
	instances []*instance
	said      list[remark]
}

type instance struct {
	name, dir string
	process   *exec.Cmd     // nil while it is dead
	heard     chan struct{} // closed when its output has ended
}

// A remark is a line that a process printed.
type remark struct {
	instance *instance
	process  *exec.Cmd
	verb     string
	number   uint64
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t}
	var peers []string
	for i := range 3 {
		in := &instance{name: fmt.Sprintf("app-%d", i), dir: t.TempDir()}
		f.instances, peers = append(f.instances, in), append(peers, in.name+"="+testkit.FreeAddr(t))
	}
	f.peers = strings.Join(peers, ",")
	t.Cleanup(func() { f.kill(f.instances...) })
	f.start(f.instances...)
	return f
}

func (f *fleet) start(instances ...*instance) {
	for _, in := range instances {
		process, heard := exec.Command(testkit.Must(os.Executable())(f.t)), make(chan struct{})
		process.Env = append(os.Environ(), nameVariable+"="+in.name, dirVariable+"="+in.dir, peersVariable+"="+f.peers, "GORACE=halt_on_error=1")
		process.Stderr = f.t.Output()
		testkit.Must(process.StdinPipe())(f.t)
		output := testkit.Must(process.StdoutPipe())(f.t)
		testkit.OK(f.t, process.Start())
		in.process, in.heard = process, heard
		go func() {
			defer close(heard)
			for r := (remark{instance: in, process: process}); ; f.said.add(r) {
				if _, err := fmt.Fscanln(output, &r.verb, &r.number); err != nil {
					return
				}
			}
		}()
	}
}

func (f *fleet) signal(in *instance, signal syscall.Signal) {
	testkit.OK(f.t, in.process.Process.Signal(signal))
}

// kill sends SIGKILL to all at once, and fails the test if any had ended by itself.
func (f *fleet) kill(instances ...*instance) {
	running := slices.DeleteFunc(slices.Clone(instances), func(in *instance) bool { return in.process == nil })
	for _, in := range running {
		f.signal(in, syscall.SIGKILL)
	}
	for _, in := range running {
		<-in.heard
		if err := in.process.Wait(); in.process.ProcessState.Exited() {
			f.t.Errorf("%s ended by itself: %v", in.name, err)
		}
		in.process = nil
	}
}

// await returns the latest remark that fits, once there is one.
func (f *fleet) await(what string, fits func(remark) bool) (found remark) {
	f.t.Helper()
	testkit.Eventually(f.t, what, func() bool {
		for _, found = range slices.Backward(f.said.all()) {
			if fits(found) {
				return true
			}
		}
		return false
	})
	return found
}

// awaitHolder waits until a running process has written under a token above former's.
func (f *fleet) awaitHolder(former remark) remark {
	f.t.Helper()
	return f.await("the lock moves on", func(r remark) bool {
		return r.verb == saidHolds && r.number > former.number && r.process == r.instance.process
	})
}

// awaitWrites waits until the present process of every instance has written.
func (f *fleet) awaitWrites() {
	f.t.Helper()
	for _, in := range f.instances {
		f.await(in.name+" writes", func(r remark) bool { return r.verb == saidWrote && r.process == in.process })
	}
}

// autopsy kills the processes, and returns what their directories hold, by each.
func (f *fleet) autopsy() (views []tree.View) {
	f.kill(f.instances...)
	var engines []*engine.Engine
	for _, in := range f.instances {
		e := testkit.Must(engine.Open(configOf(in.name, in.dir, f.peers)))(f.t)
		defer e.Close()
		engines = append(engines, e)
	}
	for _, e := range engines {
		testkit.OK(f.t, e.Sync(testkit.Context(f.t)))
		views = append(views, e.View())
	}
	return views
}
