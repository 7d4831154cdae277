package replication

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/lni/dragonboat/v4/raftpb"

	"github.com/paddock/paddock/internal/backoff"
	"github.com/paddock/paddock/internal/notify"
	"github.com/paddock/paddock/replication/internal/peer"
)

const (
	reportInterval = 200 * time.Millisecond
	liveSilence    = time.Second     // a peer not heard for longer is not counted on
	linkPatience   = 2 * time.Second // and after this its connection is made anew
)

// A link is the one connection to a peer, which carries all shards both ways.
// Either side dials when there is none, so either may have a new address.
type link struct {
	mesh    *mesh
	id      MemberID
	ctx     context.Context
	cut     context.CancelFunc
	lost    notify.Bell
	current atomic.Pointer[linkSession]
	absent  atomic.Pointer[time.Time] // since when there has been no session

	mu sync.Mutex // orders changes of current
}

// A linkSession is the life of one connection.
type linkSession struct {
	conn      *peer.Conn
	peer      Member
	serial    uint64
	preferred bool // it was dialed by the lower id
	due       notify.Bell
	report    atomic.Pointer[report]
}

// maintain keeps a link to each member that this one may need: observers have
// nothing to say to one another.
func (m *mesh) maintain() {
	n := m.node
	for version := uint64(0); n.await(n.ctx, func() bool { return n.roster().Version != version }) == nil; {
		members := n.roster()
		version = members.Version
		self, _ := members.member(n.ID())
		for _, other := range members.Members {
			if other.ID != self.ID && (self.Role != Observer || other.Role != Observer) {
				m.link(other.ID)
			}
		}
		m.editLinks(func(links map[MemberID]*link) {
			for id, l := range links {
				if members.forgot(id) {
					l.cut()
					delete(links, id)
				}
			}
		})
	}
}

// link returns the link to a member, making it if need be.
func (m *mesh) link(id MemberID) (l *link) {
	m.editLinks(func(links map[MemberID]*link) {
		if l = links[id]; l == nil {
			l = &link{mesh: m, id: id, lost: notify.NewBell()}
			l.ctx, l.cut = context.WithCancel(m.node.ctx)
			l.absent.Store(new(time.Now()))
			links[id] = l
			m.node.crew.Go(l.redial)
		}
	})
	return l
}

func (m *mesh) editLinks(edit func(map[MemberID]*link)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	links := maps.Clone(*m.links.Load())
	edit(links)
	m.links.Store(&links)
}

func (m *mesh) session(id MemberID) *linkSession {
	if l := (*m.links.Load())[id]; l != nil {
		return l.current.Load()
	}
	return nil
}

// connection numbers the present connection to a member; 0 if there is none.
func (m *mesh) connection(id MemberID) uint64 {
	if session := m.session(id); session != nil {
		return session.serial
	}
	return 0
}

// absence returns how long a member has had no connection to this one.
func (m *mesh) absence(id MemberID) time.Duration {
	if l := (*m.links.Load())[id]; l != nil && l.current.Load() == nil {
		return time.Since(*l.absent.Load())
	}
	return 0
}

// send drops the messages if the member is out of reach, or this one has stopped.
func (m *mesh) send(to MemberID, messages []pb.Message) {
	if session := m.session(to); session != nil && m.node.ctx.Err() == nil {
		_ = session.conn.Send(messagesFrame, func(frame []byte) []byte { return appendMessages(frame, messages) })
	}
}

// rivalled reports whether another run of the caller is alive on its link.
func (m *mesh) rivalled(caller Member) bool {
	session := m.session(caller.ID)
	return session != nil && session.peer.Run != caller.Run && m.provesAlive(caller.ID)
}

// provesAlive waits to see whether a member is heard from again, later than
// anything that a dead one could have left on its way.
func (m *mesh) provesAlive(id MemberID) bool {
	session := m.session(id)
	if session == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(m.node.ctx, liveSilence)
	defer cancel()
	gone := m.node.await(ctx, func() bool { return m.session(id) != session }) == nil
	return !gone && session.conn.Silence() < liveSilence/2
}

func (l *link) redial() {
	pause := backoff.Backoff{First: 10 * time.Millisecond, Limit: time.Second}
	for {
		for l.current.Load() != nil {
			select {
			case <-l.lost:
				pause.Reset()
			case <-l.ctx.Done():
				return
			}
		}
		if conn, answer, err := l.mesh.callMember(l.ctx, l.id, toLink); err == nil {
			l.carry(conn, answer.From, true)
			if conn.Age() > liveSilence {
				pause.Reset()
			}
		}
		if !pause.Wait(l.ctx, nil) {
			return
		}
	}
}

// carry runs the link over a connection until that fails or is replaced.
func (l *link) carry(conn *peer.Conn, other Member, dialed bool) {
	defer conn.Close()
	defer context.AfterFunc(l.ctx, conn.Close)()
	n := l.mesh.node
	conn.SetPatience(linkPatience)
	session := &linkSession{
		conn: conn, peer: other, serial: l.mesh.serial.Add(1), preferred: dialed == (n.ID() < l.id), due: notify.NewBell(),
	}
	session.report.Store(&report{})
	if !l.attach(session) {
		return
	}
	defer l.detach(session)
	reporting, stopReporting := context.WithCancel(l.ctx)
	defer stopReporting()
	n.crew.Go(func() {
		for conn.Send(reportFrame, n.report().append) == nil && backoff.Sleep(reporting, reportInterval, session.due) {
			n.prod(l.id)
		}
	})
	if err := session.listen(n); l.ctx.Err() == nil && l.current.Load() == session {
		n.log.Debug("paddock: lost a connection", "peer", other.Name, "error", err)
	}
}

func (s *linkSession) listen(n *Node) error {
	var messages []pb.Message
	for {
		kind, payload, err := s.conn.Receive(maxFrame)
		switch {
		case err != nil:
		case kind == messagesFrame:
			if messages, err = decodeMessages(messages[:0], payload); err == nil {
				n.receive(messages)
				clear(messages)
			}
		case kind == reportFrame:
			var latest report
			err = latest.decode(payload)
			if !slices.Equal(s.report.Swap(&latest).leaderless, latest.leaderless) {
				n.changed.Notify()
			}
		}
		if err != nil {
			return err
		}
	}
}

// attach puts a session in place of the present one. When both sides have just
// dialed, both keep the lower id's connection.
func (l *link) attach(session *linkSession) bool {
	l.mu.Lock()
	old := l.current.Load()
	if old != nil && old.preferred && !session.preferred && old.peer.Run == session.peer.Run && old.conn.Age() < liveSilence {
		l.mu.Unlock()
		return false
	}
	l.current.Store(session)
	l.mu.Unlock()
	if old != nil {
		old.conn.Close()
	}
	l.mesh.noteTrouble(session.peer.Name, "", nil)
	l.changed()
	l.mesh.node.prod(l.id)
	return true
}

func (l *link) detach(session *linkSession) {
	l.mu.Lock()
	l.absent.Store(new(time.Now()))
	wasCurrent := l.current.CompareAndSwap(session, nil)
	l.mu.Unlock()
	if wasCurrent {
		l.lost.Ring()
		l.changed()
	}
}

func (l *link) changed() {
	n := l.mesh.node
	n.changed.Notify()
	for _, r := range *n.replicas.Load() {
		r.hurry()
	}
}

// reportNow sends every peer a report ahead of its time.
func (m *mesh) reportNow() {
	for _, l := range *m.links.Load() {
		if session := l.current.Load(); session != nil {
			session.due.Ring()
		}
	}
}
