// Package shard is the state machine that the engine replicates: one tree for
// each shard and, in the root shard, the session table.
package shard

import (
	"sync"

	"github.com/paddock/paddock/internal/hub"
	"github.com/paddock/paddock/internal/lease"
	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/replication"
)

// A State is where all of a member's machines show what they hold.
type State struct {
	Hub      *hub.Hub
	Sessions *lease.Table
	Keeper   *lease.Keeper
	Turns    Turns

	// Each bell tells one of the engine's janitors to look for work.
	SessionOpened notify.Bell
	SessionEnded  notify.Bell // or a node was made for one that had
	NodeTimed     notify.Bell // one with a TTL is now the next to expire
	MountChanged  notify.Bell

	mu     sync.Mutex
	timers map[replication.ShardID]*timers
}

// NewState returns the State of a member that has loaded nothing.
func NewState() *State {
	sessions := lease.NewTable()
	return &State{
		Hub: hub.New(), Sessions: sessions, Keeper: lease.NewKeeper(sessions),
		SessionOpened: notify.NewBell(), SessionEnded: notify.NewBell(), NodeTimed: notify.NewBell(), MountChanged: notify.NewBell(),
		timers: map[replication.ShardID]*timers{},
	}
}

// NewMachine returns a shard's machine.
func (s *State) NewMachine(shard replication.Shard) replication.Machine {
	m := &machine{state: s, shard: shard, timers: newTimers(s.NodeTimed)}
	m.alive = s.Sessions.Alive
	if shard.ID != replication.Root {
		m.alive = m.presumeAlive
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timers[shard.ID] = m.timers
	return m
}
