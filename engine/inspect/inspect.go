// Package inspect shows a member's status, tree, sessions and locks, as web pages
// and as JSON. It has no server: mount it in one of the application's.
//
//	mux.Handle("/debug/paddock", inspect.Handler(eng))
//
// The handler changes nothing, but has no access control of its own. Whoever
// reaches it sees every path and every member's address.
//
// # Pages
//
// The query alone chooses the page, so any prefix will do:
//
//	?view=status            readiness, members and shards; the default
//	?view=tree&path=/a      a node and its children
//	?view=sessions          the cluster's sessions
//	?view=locks&path=/a     the locks at or below a path
//	?view=queue&path=/a/b   one lock's holders and waiters
//
// Add format=json for the same as JSON. A long list comes in pages: next, in the
// JSON, is the query of the following one. A search for locks also stops when it
// has read about 20,000 nodes, so its page may be empty and still have a next. A
// queue is read as far as its path's 200,000th sequential child, or 20,000th in a
// search.
//
// Pages show the member's own copy of the tree. That may lag, and is there without
// a quorum and after the engine has stopped.
package inspect

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/tree"
)

// A Source is what the pages show. An [engine.Engine] is one. An application that
// reopens its engine can mount, once, a Source that asks the latest.
type Source interface {
	Status() engine.Status
	Sessions() []engine.SessionInfo
	Session(id tree.SessionID) (engine.SessionInfo, bool)
	View() tree.View
}

// An Option adjusts a [Handler].
type Option func(*handler)

// ShowData shows the data of the nodes whose path is allowed. Without it, pages
// give only the size of data, and no request can change that.
func ShowData(allowed func(path string) bool) Option {
	return func(h *handler) { h.showsData = allowed }
}

// Handler returns a handler that answers GET and HEAD with the pages.
func Handler(source Source, opts ...Option) http.Handler {
	h := &handler{source: source}
	for _, apply := range opts {
		apply(h)
	}
	return h
}

type handler struct {
	source    Source
	showsData func(path string) bool
}

var errMethod = errors.New("this page is read-only: use GET or HEAD")

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	q, err := parseQuery(r.URL.RawQuery)
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		err = errMethod
	}
	p := page{Query: q, Status: h.source.Status(), Template: q.View, code: http.StatusOK}
	if err == nil {
		p.Content, err = h.read(q, p.Status)
	}
	if err != nil {
		p.Template, p.Content, p.code = "failure", failure{err.Error()}, codeOf(err)
	}
	p.write(w, r)
}

// read returns what a page shows, for a template or for the JSON encoder.
func (h *handler) read(q query, status engine.Status) (any, error) {
	switch q.View {
	case statusView:
		return readStatus(status), nil
	case treeView:
		return h.readTree(q)
	case sessionsView:
		return h.readSessions(q)
	case locksView:
		return h.readLocks(q)
	case queueView:
		return h.readQueue(q)
	}
	return nil, fmt.Errorf("there is no view %.40q: try status, tree, sessions, locks or queue", q.View)
}

type failure struct {
	Error string `json:"error"`
}

func codeOf(err error) int {
	switch {
	case errors.Is(err, errMethod):
		return http.StatusMethodNotAllowed
	case errors.Is(err, tree.ErrNoNode):
		return http.StatusNotFound
	}
	return http.StatusBadRequest
}
