package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/tree"
)

type sessionsPage struct {
	Total    int       `json:"total"`
	Sessions []session `json:"sessions"`
	Next     string    `json:"next,omitempty"`
}

// A session that has ended while a node of its is still there has only an ID.
type session struct {
	ID         tree.SessionID `json:"id"`
	Member     string         `json:"member,omitempty"`
	TTLSeconds float64        `json:"ttlSeconds,omitempty"`
}

// Link leads to the page of sessions that begins with this one.
func (s session) Link() string {
	return query{View: sessionsView, Path: "/"}.From(fmt.Sprint(s.ID - 1))
}

func sessionOf(info engine.SessionInfo) session {
	return session{ID: info.ID, Member: info.Member, TTLSeconds: info.TTL.Seconds()}
}

func (h *handler) readSessions(q query) (sessionsPage, error) {
	after, err := q.afterNumber()
	if err != nil {
		return sessionsPage{}, err
	}
	all := h.source.Sessions()
	start, _ := slices.BinarySearchFunc(all, after+1, func(s engine.SessionInfo, id uint64) int { return cmp.Compare(uint64(s.ID), id) })
	infos, more := take(pageSize, slices.Values(all[start:]))
	p := sessionsPage{Total: len(all), Sessions: make([]session, len(infos))}
	for i, info := range infos {
		p.Sessions[i] = sessionOf(info)
	}
	if more {
		p.Next = q.From(fmt.Sprint(infos[len(infos)-1].ID))
	}
	return p, nil
}

// ownerOf returns nil for a node that is not ephemeral.
func (h *handler) ownerOf(n tree.Node) *session {
	if n.Owner == 0 {
		return nil
	}
	info, _ := h.source.Session(n.Owner)
	info.ID = n.Owner
	return new(sessionOf(info))
}
