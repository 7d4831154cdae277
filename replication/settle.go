package replication

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/backoff"
)

const reminderInterval = 10 * time.Second

// settle returns once the member has its place in a cluster, by founding one or
// by joining. A voter that had a place needs nobody's leave to take it again; an
// observer asks, since it may have been dropped for its absence.
func (n *Node) settle() error {
	if id := n.identity(); id.Cluster != 0 && !id.Roster.forgot(id.ID) && id.self().Role != Observer {
		return nil
	}
	pause := backoff.Backoff{First: 10 * time.Millisecond, Limit: time.Second}
	for warned := time.Now(); ; {
		obstacle, err := n.trySettling(n.meetPeers())
		if err = cmp.Or(n.Err(), err); err != nil || obstacle == "" {
			return err
		}
		if last := n.waiting.Swap(&obstacle); last == nil || *last != obstacle {
			n.log.Info("paddock: " + obstacle)
		} else if time.Since(warned) > reminderInterval {
			warned = time.Now()
			n.log.Warn("paddock: still cannot serve: " + obstacle)
		}
		if !pause.Wait(n.ctx, n.mesh.news) {
			return n.Err()
		}
	}
}

// meetPeers returns the greetings of those who answer, by name. It does not wait
// for the rest once one can speak for a cluster that this member may join.
func (n *Node) meetPeers() (answers []greeting, missing []string) {
	names := slices.Collect(maps.Keys(n.config.Peers))
	for _, m := range n.roster().Members {
		if m.Role == Voter {
			names = append(names, m.Name)
		}
	}
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == n.Name() })
	ctx, enough := context.WithCancel(n.ctx)
	defer enough()
	heard := make([]greeting, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			if answer, err := n.mesh.ask(ctx, name, toMeet); err == nil {
				if heard[i] = answer; answer.Cluster != 0 {
					time.AfterFunc(reportInterval, enough)
				}
			}
		})
	}
	asking.Wait()
	for i, name := range names {
		if heard[i].From.Name == name {
			answers = append(answers, heard[i])
		} else {
			missing = append(missing, name)
		}
	}
	return answers, missing
}

// trySettling returns what stands in the way, in words; "" when it has settled.
func (n *Node) trySettling(answers []greeting, missing []string) (obstacle string, err error) {
	id := n.identity()
	for _, answer := range answers {
		switch {
		case answer.Cluster == 0:
		case id.Cluster == 0 && id.Backup != 0 && id.Backup != answer.Backup:
			return fmt.Sprintf("this member was restored, but %s still holds another cluster's data; empty one of the two directories",
				answer.From.Name), nil
		default:
			if obstacle, err = n.enter(answer); obstacle == "" {
				return "", err
			}
		}
	}
	switch {
	case obstacle != "":
		return obstacle, nil
	case id.Cluster != 0 || !n.config.wantsVote():
		return "waiting for a voter to admit this observer" + n.explain(missing), nil
	case len(missing) > 0:
		return "waiting for founders " + strings.Join(missing, ", ") + n.explain(missing), nil
	}
	return n.found(answers)
}

// explain says why some members are out of reach.
func (n *Node) explain(names []string) string {
	var reasons []string
	for _, name := range names {
		if trouble := n.mesh.trouble(name); trouble != "" {
			if len(names) > 1 {
				trouble = name + ": " + trouble
			}
			reasons = append(reasons, trouble)
		}
	}
	if len(reasons) == 0 {
		return ""
	}
	return " (" + strings.Join(reasons, "; ") + ")"
}

// found makes a cluster, now that all founders have met and none knows one. Just
// one of them does it: the first by name, among those with a backup if any has.
func (n *Node) found(others []greeting) (obstacle string, err error) {
	own := n.greeting()
	all := append(others, own)
	slices.SortFunc(all, func(a, b greeting) int { return strings.Compare(a.From.Name, b.From.Name) })
	first, restored := find(all, func(g greeting) bool { return g.Backup != 0 })
	if !restored {
		first = all[0]
	}
	for _, g := range all {
		if !slices.Equal(g.Peers, own.Peers) {
			return fmt.Sprintf("the founders disagree: this member's Peers are %q, and those of %s are %q", own.Peers, g.From.Name, g.Peers), nil
		} else if g.Backup != 0 && g.Backup != first.Backup {
			return fmt.Sprintf("%s and %s were restored from different data; empty the directory of one", first.From.Name, g.From.Name), nil
		}
	}
	if first.From.Name != n.Name() {
		return "waiting for " + first.From.Name + " to meet all founders", nil
	}
	own.Cluster = randomID()
	if restored {
		// It starts alone, and the others join it and get the state as a snapshot.
		own.Founders = n.directory().Roster.Members
	} else {
		for i, g := range all {
			own.Founders = append(own.Founders, Member{ID: MemberID(i + 1), Name: g.From.Name, Addr: g.From.Addr, Role: Voter, Disk: g.From.Disk})
		}
		own.Roster = foundingDirectory(own.Founders).Roster
	}
	n.log.Info("paddock: founding a cluster", "founders", len(own.Founders))
	return n.enter(own)
}

// enter takes a place in the cluster that a peer spoke for: a founder's, if the
// founding record lists this disk, and otherwise whichever the cluster grants.
func (n *Node) enter(cluster greeting) (obstacle string, err error) {
	id := n.identity()
	self, founder := find(cluster.Founders, func(m Member) bool { return m.Disk == id.Disk })
	if founder = founder && id.Cluster == 0; !founder {
		if cluster, err = n.mesh.ask(n.ctx, cluster.From.Name, toJoin); err != nil {
			return "waiting to be admitted: " + err.Error(), nil
		}
		if self, _ = cluster.Roster.named(n.Name()); self.Disk != id.Disk {
			return "waiting to be admitted", nil
		} else if self.ID == id.ID {
			return "", nil
		}
		n.log.Info("paddock: joined the cluster", "observer", self.Role == Observer)
	}
	if !founder || id.Backup == 0 {
		n.wipe()
	}
	if founder && id.Backup == 0 {
		if err := n.seedRoot(cluster.Founders); err != nil {
			return "", err
		}
	}
	return "", n.amend(func(id *identity) {
		id.Cluster, id.ID, id.Founders, id.Backup, id.Roster = cluster.Cluster, self.ID, cluster.Founders, cluster.Backup, cluster.Roster
	})
}

// wipe drops whatever the member stored under another id, or none.
func (n *Node) wipe() {
	for _, id := range n.store.ShardIDs() {
		if shard := n.store.Shard(id); shard.StateIndex() != 0 {
			shard.Wipe()
		}
	}
	for _, r := range *n.replicas.Load() {
		r.machine.load()
	}
	n.dir.Store(&directory{})
}

func (n *Node) seedRoot(founders []Member) error {
	root, first := n.replica(Root), foundingDirectory(founders)
	err := seed(root.disk, first.Roster.voters(), func(put recordSink) error {
		put([]byte{directoryRecord}, mustJSON(first))
		return nil
	})
	root.machine.load()
	return err
}
