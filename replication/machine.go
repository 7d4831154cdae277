package replication

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/lni/dragonboat/v4/statemachine"
)

// A stateMachine runs a shard's state under Dragonboat, in memory, and writes it
// behind. Each entry is applied, then published, then answered.
//
// Dragonboat panics at any error from here. A failure trips the fence instead,
// after which entries are ignored: they may not be durable.
type stateMachine struct {
	replica *replica

	saving sync.Mutex // keeps saves in order; taken before mu
	mu     sync.Mutex
	state  *state
	index  uint64 // of the last entry applied; 0 while there is no state
	saved  uint64
	pace   savePace
	closed bool // by Dragonboat
}

var _ statemachine.IOnDiskStateMachine = (*stateMachine)(nil)

func (m *stateMachine) fenced() bool { return m.replica.node.home.fence.Err() != nil }

// load replaces the state with the stored one, if there is one.
func (m *stateMachine) load() {
	m.saving.Lock()
	defer m.saving.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	stored := m.replica.disk.Freeze()
	defer stored.Close()
	if m.index, m.saved = stored.Index, stored.Index; m.index == 0 || m.fenced() {
		return
	}
	if err := cmp.Or(m.state.load(stored.Records()), stored.Err()); err != nil {
		m.replica.node.home.fence.Trip(fmt.Errorf("%w: shard %d: %w", ErrDamaged, m.replica.shard.ID, err))
		return
	}
	m.publish()
}

// Update applies committed entries.
func (m *stateMachine) Update(entries []statemachine.Entry) ([]statemachine.Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fenced() {
		return entries, nil
	}
	for _, e := range entries {
		if e.Index <= m.index {
			continue // load found a newer snapshot than Dragonboat asked for
		}
		if err := m.state.apply(e.Cmd); err != nil {
			m.replica.node.home.fence.Trip(fmt.Errorf("paddock: cannot apply entry %d of shard %d: %w", e.Index, m.replica.shard.ID, err))
			return entries, nil
		}
		m.index = e.Index
		m.pace.unsaved += uint64(len(e.Cmd))
	}
	m.publish()
	if m.pace.due(m.replica.logBudget()) || m.replica.overBudget() {
		m.replica.grown.Ring()
	}
	return entries, nil
}

func (m *stateMachine) publish() {
	n := m.replica.node
	if d := m.state.directory; d != nil && n.dir.Swap(d) != d {
		n.changed.Notify()
	}
	m.state.machine.Publish()
	own := m.state.ledger.accounts[n.ID()]
	if n.checkRun(own.run); own.run == n.run {
		m.replica.proposer.answer(own)
	}
}

// save writes the state's changes, holding up Update only to freeze them. They
// become durable with the next synced write, and so before any snapshot that
// rests on them.
func (m *stateMachine) save() {
	m.saving.Lock()
	defer m.saving.Unlock()
	m.mu.Lock()
	if m.index == m.saved || m.fenced() {
		m.mu.Unlock()
		return
	}
	index, changes, logged := m.index, m.state.unsaved(), m.pace.unsaved
	m.saved, m.pace.unsaved = index, 0
	m.mu.Unlock()
	size := m.replica.disk.Save(index, changes)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pace.learn(logged, size, m.replica.logBudget())
}

func (m *stateMachine) saveDue() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pace.due(m.replica.logBudget())
}

func (m *stateMachine) sealed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.index != 0 && m.state.machine.Sealed()
}

// remembers reports whether the ledger has an account that passes the test.
func (m *stateMachine) remembers(test func(MemberID) bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id := range m.state.ledger.accounts {
		if test(id) {
			return true
		}
	}
	return false
}

// Open reports the state that newReplica loaded.
func (m *stateMachine) Open(<-chan struct{}) (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.index, nil
}

// Sync precedes a snapshot.
func (m *stateMachine) Sync() error {
	m.save()
	return nil
}

// PrepareSnapshot freezes the stored state for a peer that lags. It travels
// beside Dragonboat's snapshot, which stays empty: see transfer.go.
func (m *stateMachine) PrepareSnapshot() (any, error) {
	m.save()
	m.replica.setOffer(m.replica.disk.Freeze())
	return nil, nil
}

// SaveSnapshot writes one byte, since Dragonboat panics at an empty snapshot.
func (m *stateMachine) SaveSnapshot(_ any, w io.Writer, _ <-chan struct{}) error {
	_, err := w.Write([]byte{formatVersion})
	return err
}

// RecoverFromSnapshot loads the state that the store has just installed.
func (m *stateMachine) RecoverFromSnapshot(io.Reader, <-chan struct{}) error {
	m.load()
	m.replica.node.log.Info("paddock: caught up by snapshot", "shard", m.replica.shard.name())
	return nil
}

// Lookup is never called: readers use what the machine publishes.
func (m *stateMachine) Lookup(any) (any, error) { return nil, errors.ErrUnsupported }

// Close is Dragonboat's last call.
func (m *stateMachine) Close() error {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.replica.node.changed.Notify()
	return nil
}

func (m *stateMachine) isClosed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.closed
}
