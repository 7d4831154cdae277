package replication

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/replication/internal/peer"
)

// The kinds of frame.
const (
	greetingFrame peer.Kind = 'P'
	messagesFrame peer.Kind = 'm'
	reportFrame   peer.Kind = 'r'
	receiptFrame  peer.Kind = 'k'

	maxGreeting = 4 << 20
	maxFrame    = 256 << 20
)

// A greeting opens every connection, first from the caller and then in answer.
type greeting struct {
	Format  int
	Purpose purpose `json:",omitempty"`
	To      string  `json:",omitempty"` // the name that the caller dialed

	From     Member // ID is 0 until it has one, and Role is the one that it wants
	Cluster  uint64
	Backup   uint64
	Founders []Member
	Peers    []string // the names in its Config.Peers
	Roster   roster
	Lag      uint64

	Refusal refusal `json:",omitempty"`
	Reason  string  `json:",omitempty"`
}

type purpose string

const (
	toMeet     purpose = "meet" // only to hear the answer
	toJoin     purpose = "join"
	toLink     purpose = "link"
	toTransfer purpose = "transfer"
)

type refusal string

const (
	refusedForNow    refusal = "later"
	refusedStranger  refusal = "stranger" // another cluster, format or name
	refusedNameInUse refusal = "name"
)

func (n *Node) greeting() greeting {
	id := n.identity()
	from := Member{ID: id.ID, Name: n.Name(), Addr: n.config.Addr, Role: Observer, Disk: id.Disk, Run: n.run}
	if n.config.wantsVote() {
		from.Role = Candidate
	}
	return greeting{
		Format: formatVersion, From: from, Cluster: id.Cluster, Backup: id.Backup, Founders: id.Founders,
		Peers: slices.Sorted(maps.Keys(n.config.Peers)), Roster: n.roster(), Lag: n.lagOf(n.report()),
	}
}

func (g greeting) send(conn *peer.Conn) error {
	return conn.Send(greetingFrame, func(frame []byte) []byte { return append(frame, mustJSON(g)...) })
}

func receiveGreeting(conn *peer.Conn) (greeting, error) {
	kind, payload, err := conn.Receive(maxGreeting)
	if err != nil {
		return greeting{}, err
	} else if kind != greetingFrame {
		return greeting{}, errNoGreeting
	}
	return decodeGreeting(payload)
}

var errNoGreeting = errors.New("it does not greet like a Paddock member")

func decodeGreeting(payload []byte) (g greeting, err error) {
	if json.Unmarshal(payload, &g) != nil && g.Format <= formatVersion || g.Format == 0 {
		return greeting{}, errNoGreeting
	}
	return g, nil
}

// strangeness says, in words that read the same on both sides, why a caller is
// no peer of the member that answers; "" if it may be one.
func strangeness(call, answer greeting) string {
	switch {
	case call.Format != answer.Format:
		return fmt.Sprintf("%s speaks format %d and %s format %d; upgrade the older",
			call.From.Name, call.Format, answer.From.Name, answer.Format)
	case call.To != answer.From.Name:
		return fmt.Sprintf("%s dialed %s and reached %s; check Config.Peers", call.From.Name, call.To, answer.From.Name)
	case foreign(call, answer):
		return fmt.Sprintf("%s is of cluster %016x and %s of another cluster, %016x",
			call.From.Name, call.Cluster, answer.From.Name, answer.Cluster)
	}
	return ""
}

func foreign(a, b greeting) bool { return a.Cluster != 0 && b.Cluster != 0 && a.Cluster != b.Cluster }
