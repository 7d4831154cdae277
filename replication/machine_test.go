package replication

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/paddock/paddock/internal/memdisk"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/testkit"
)

var errNotUnderstood = errors.New("not understood")

// An outdated machine understands no command.
type outdated struct{ echo }

func (*outdated) Apply(Origin, []byte, []byte) ([]byte, error) { return nil, errNotUnderstood }

func TestCommandThatIsNotUnderstoodStopsTheMemberAndIsKept(t *testing.T) {
	config := Config{Dir: "/data", Logger: slog.New(slog.DiscardHandler), Sandbox: sandbox.Sandbox{FS: memdisk.New()}}
	open := func(machine Machine) *Node {
		config.NewMachine = func(Shard) Machine { return machine }
		n := testkit.Must(Open(config))(t)
		t.Cleanup(func() { testkit.OK(t, n.Close()) })
		return n
	}
	n := open(new(outdated))
	_, err := n.Propose(testkit.Context(t), Root, []byte("novel"))
	testkit.Is(t, err, errNotUnderstood, ErrUnknownOutcome)
	testkit.Is(t, n.Err(), errNotUnderstood)
	testkit.OK(t, n.Close())

	upgraded := new(echo)
	testkit.OK(t, open(upgraded).Sync(testkit.Context(t), Root))
	if len(upgraded.applied) != 1 {
		t.Fatalf("after an upgrade, %q were applied", upgraded.applied)
	}
}
