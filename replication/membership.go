package replication

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/outcome"
)

const admitTimeout = 3 * time.Second // within the caller's patience

// admit gives a caller a place in the directory, unless its disk has one. It
// takes that of a namesake only if the namesake shows no sign of life.
func (n *Node) admit(newcomer Member) (refusal, string) {
	ctx, cancel := context.WithTimeout(n.ctx, admitTimeout)
	defer cancel()
	newcomer.ID, newcomer.Run = 0, Run{}
	for synced := false; ; synced = true {
		members := n.roster()
		former, taken := members.named(newcomer.Name)
		var err error
		switch {
		case taken && former.Disk == newcomer.Disk && former.Role != Leaving:
			return "", ""
		case !n.replica(Root).route().open():
			return refusedForNow, n.Name() + " cannot admit it: " + n.Problem()
		case !synced:
			err = n.Sync(ctx, Root)
		case taken && former.Disk != newcomer.Disk && former.Role != Leaving && n.alive(ctx, former):
			return refusedNameInUse, fmt.Sprintf("%s is running at %s", former.Name, former.Addr)
		default:
			err = n.change(ctx, change{Op: opAdmit, Member: newcomer, Version: members.Version})
		}
		if err != nil {
			return refusedForNow, n.Name() + " cannot admit it yet: " + err.Error()
		}
	}
}

// alive looks for a member both on its link and at its address.
func (n *Node) alive(ctx context.Context, m Member) bool {
	if m.ID == n.ID() || n.mesh.provesAlive(m.ID) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, liveSilence)
	defer cancel()
	conn, answer, err := n.mesh.callAt(ctx, m.Name, m.Addr, toMeet)
	if err == nil {
		conn.Close()
	}
	return answer.From.Disk == m.Disk
}

// lookUp returns a member as the cluster has it now.
func (n *Node) lookUp(ctx context.Context, name string) (Member, error) {
	if err := n.Sync(ctx, Root); err != nil {
		return Member{}, err
	}
	m, known := n.roster().named(name)
	if !known {
		return m, fmt.Errorf("%w: %q", ErrNoMember, name)
	}
	return m, nil
}

// caughtUpLag is how many entries behind a member may be and still be promoted.
// Each shard's leader checks again before it counts on the member's vote.
const caughtUpLag = 1000

// Promote makes an observer a voter, and returns once it votes in every shard.
func (n *Node) Promote(ctx context.Context, name string) error {
	m, err := n.lookUp(ctx, name)
	if err != nil {
		return err
	}
	if m.Role == Observer {
		if err := n.checkCaughtUp(ctx, m); err != nil {
			return err
		}
		if err := n.change(ctx, change{Op: opSetRole, Member: Member{ID: m.ID, Role: Candidate}}); err != nil {
			return err
		}
	}
	err = n.await(ctx, func() bool {
		m, _ = n.directory().Roster.member(m.ID)
		return m.Role != Candidate
	})
	if err != nil {
		return outcome.Unknown(err)
	} else if m.Role != Voter {
		return fmt.Errorf("%w: %q has been removed", ErrNoMember, name)
	}
	return nil
}

func (n *Node) checkCaughtUp(ctx context.Context, m Member) error {
	if m.ID == n.ID() {
		return nil // it has just been through a Sync
	}
	conn, answer, err := n.mesh.callMember(ctx, m.ID, toMeet)
	if err != nil {
		return fmt.Errorf("%w: %s: %w", ErrNotCaughtUp, m.Name, err)
	}
	conn.Close()
	if answer.Lag > caughtUpLag {
		return fmt.Errorf("%w: %s is %d entries behind", ErrNotCaughtUp, m.Name, answer.Lag)
	}
	return nil
}

// Remove takes a member out of the cluster, and returns once every shard has
// done so. The member, which may be this one, stops with ErrRemoved.
func (n *Node) Remove(ctx context.Context, name string) error {
	m, err := n.lookUp(ctx, name)
	if err != nil {
		return err
	}
	for {
		members, err := n.checkRemoval(ctx, m.ID)
		if err != nil {
			return n.unlessRemoved(m, err)
		} else if now, known := members.member(m.ID); !known || now.Role == Leaving {
			break
		}
		if err := n.change(ctx, change{Op: opSetRole, Member: Member{ID: m.ID, Role: Leaving}, Version: members.Version}); err != nil {
			return n.unlessRemoved(m, err)
		}
	}
	if err := n.await(ctx, func() bool { return n.roster().forgot(m.ID) }); err != nil {
		return n.unlessRemoved(m, outcome.Unknown(err))
	}
	return nil
}

// unlessRemoved drops the error of a member that set out to remove itself.
func (n *Node) unlessRemoved(m Member, err error) error {
	if m.ID == n.ID() && errors.Is(err, ErrRemoved) {
		return nil
	}
	return err
}

// CheckRemoval returns the error with which Remove would refuse.
func (n *Node) CheckRemoval(ctx context.Context, name string) error {
	m, err := n.lookUp(ctx, name)
	if err == nil {
		_, err = n.checkRemoval(ctx, m.ID)
	}
	return err
}

// checkRemoval returns a roster by which it is safe to remove a member. It first
// waits for other removals, since who votes is unclear while one is under way.
func (n *Node) checkRemoval(ctx context.Context, id MemberID) (members roster, err error) {
	var leaver Member
	var mayVote bool
	err = n.await(ctx, func() bool {
		members = n.roster()
		leaver, _ = members.member(id)
		mayVote = leaver.Role == Voter || leaver.Role == Candidate
		return !mayVote || !slices.ContainsFunc(members.Members, func(m Member) bool { return m.Role == Leaving })
	})
	if err != nil || !mayVote {
		return members, err
	}
	var staying, live int
	for _, m := range members.Members {
		switch _, heard := n.reportOf(m.ID); {
		case m.ID == id:
		case m.Role == Voter && heard:
			staying, live = staying+1, live+1
		case m.Role == Voter, m.Role == Candidate && !heard: // which may vote in some shards
			staying++
		}
	}
	if live <= staying/2 {
		return members, fmt.Errorf("%w: without %s, %d of %d voters would be live", ErrQuorum, leaver.Name, live, staying)
	}
	return members, nil
}

// MoveLeader makes a voter the leader of the root shard.
func (n *Node) MoveLeader(ctx context.Context, name string) error {
	root := n.replica(Root)
	for {
		m, err := n.lookUp(ctx, name)
		if err != nil || root.lead.Load().leader == m.ID {
			return err
		}
		if m.Role != Voter {
			return fmt.Errorf("%w: %q is no voter", ErrNoMember, name)
		} else if _, live := n.reportOf(m.ID); !live {
			// A link that is just coming up deserves a moment.
			backoff.Sleep(ctx, liveSilence, nil)
			if _, live = n.reportOf(m.ID); !live {
				return fmt.Errorf("%w: %s is out of reach", ErrNotCaughtUp, name)
			}
		}
		root.handOver(ctx, m.ID)
	}
}
