package replication

import (
	"cmp"
	"crypto/tls"
	"iter"
	"log/slog"
	"net"
	"time"

	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/replication/internal/disk"
	"github.com/paddock/paddock/replication/internal/peer"
)

// Config describes a member. The caller has checked and tidied it.
type Config struct {
	Dir    string
	Name   string            // empty only for a lone member
	Peers  map[string]string // the voters' addresses, by name
	Addr   string            // where this member is reached; empty for a lone one
	Listen string            // where it listens
	TLS    *tls.Config       // from SecretTLS or MutualTLS; nil for plain text
	Logger *slog.Logger

	// NewMachine returns a shard's machine, which is loaded before it is used.
	NewMachine func(Shard) Machine

	Sandbox sandbox.Sandbox
}

// A Machine is one shard's state. Its methods are called one at a time, and all
// but Publish must be deterministic.
type Machine interface {
	// Load replaces the state with records that Unsaved gave, in key order. With
	// none, it makes the shard's first state.
	Load(records iter.Seq2[[]byte, []byte]) error
	// Apply runs a command, which it must not retain, and appends its result. An
	// error means that the command is not understood, and stops the member.
	Apply(origin Origin, command, result []byte) ([]byte, error)
	// Publish shows the state to readers. It follows a Load or a run of Applies,
	// and precedes the return of their calls.
	Publish()
	// Unsaved returns the records changed since the last call; a nil value is a
	// deletion. The iterator runs while the machine goes on.
	Unsaved() iter.Seq2[[]byte, []byte]
	// Sealed reports that no further command can have an effect. When such a shard
	// is dropped, its unanswered commands are known to have done nothing.
	Sealed() bool
	// Drop says that the shard is gone for good.
	Drop()
}

// An Origin says who proposed a command, and when.
type Origin struct {
	Member MemberID
	Boot   uint64 // rises each time the member opens
	Time   int64  // the proposer's wall clock, in Unix nanoseconds
}

// SecretTLS returns the Config.TLS of a member that proves that it knows
// secrets[0], and trusts a peer that knows any of them.
func SecretTLS(secrets []string) (*tls.Config, error) { return peer.SecretTLS(secrets) }

// MutualTLS returns the Config.TLS for the user's own certificates.
func MutualTLS(user *tls.Config) (*tls.Config, error) { return peer.MutualTLS(user) }

// withDefaults fills the sandbox's gaps with the real thing.
func (c Config) withDefaults() Config {
	box := &c.Sandbox
	if box.FS == nil {
		box.FS = disk.OS
	}
	if box.Listen == nil {
		box.Listen = func(addr string) (net.Listener, error) { return net.Listen("tcp", addr) }
	}
	if box.Dial == nil {
		box.Dial = dialTCP
	}
	if box.Now == nil {
		box.Now = time.Now
	}
	box.LogBudget = cmp.Or(box.LogBudget, 8<<20)
	box.ObserverLapse = cmp.Or(box.ObserverLapse, time.Hour)
	return c
}

// wantsVote reports whether the member is among its own Peers, or has none.
func (c Config) wantsVote() bool {
	_, listed := c.Peers[c.Name]
	return listed || len(c.Peers) == 0
}
