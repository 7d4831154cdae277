package replication

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/backoff"
)

// rivals are the Peers that have turned out to be of another cluster. One list of
// Peers must never serve as two clusters, each granting the same locks: as it
// would after members that had run alone by mistake were given their Peers.
type rivals struct {
	mu    sync.Mutex
	names map[string]bool
}

// noteCluster records which cluster a peer is of. It stops the member if its own
// has no claim to be the one that the Peers mean.
func (n *Node) noteCluster(other greeting) {
	if _, listed := n.config.Peers[other.From.Name]; !listed {
		return
	}
	n.rivals.mu.Lock()
	defer n.rivals.mu.Unlock()
	if !foreign(other, greeting{Cluster: n.identity().Cluster}) {
		delete(n.rivals.names, other.From.Name)
		return
	}
	if n.rivals.names == nil {
		n.rivals.names = map[string]bool{}
	}
	n.rivals.names[other.From.Name] = true
	if len(n.rivals.names) > len(n.config.Peers)/2 || !n.hasMostPeers() {
		n.stop(fmt.Errorf("%w: it belongs to another cluster than that of %q; keep the directories of one cluster, and empty the others",
			ErrWrongDirectory, slices.Sorted(maps.Keys(n.rivals.names))))
	}
}

// outsiders returns the Peers that are not in this member's cluster.
func (n *Node) outsiders() (names []string) {
	members := n.roster()
	for name := range n.config.Peers {
		if _, known := members.named(name); !known && name != n.Name() {
			names = append(names, name)
		}
	}
	return names
}

func (n *Node) hasMostPeers() bool { return 2*len(n.outsiders()) < len(n.config.Peers) }

// meetOutsiders finds out whether they are of another cluster, if that would stop
// this member.
func (n *Node) meetOutsiders() {
	if n.hasMostPeers() {
		return
	}
	var asking sync.WaitGroup
	for _, name := range n.outsiders() {
		asking.Go(func() { _, _ = n.mesh.ask(n.ctx, name, toMeet) })
	}
	asking.Wait()
}

func (n *Node) watchOutsiders() {
	for backoff.Sleep(n.ctx, time.Second, nil) {
		n.meetOutsiders()
	}
}
