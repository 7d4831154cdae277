package inspect

import (
	"cmp"
	"fmt"
	"iter"
	"net/url"
	"strconv"
)

const (
	statusView   = "status"
	treeView     = "tree"
	sessionsView = "sessions"
	locksView    = "locks"
	queueView    = "queue"
)

// A query says which page is wanted.
type query struct {
	View  string
	Path  string
	After string // the last item of the page before
	JSON  bool
}

func parseQuery(raw string) (query, error) {
	values, err := url.ParseQuery(raw)
	format := cmp.Or(values.Get("format"), "html")
	q := query{
		View: cmp.Or(values.Get("view"), statusView), Path: cmp.Or(values.Get("path"), "/"),
		After: values.Get("after"), JSON: format == "json",
	}
	if err != nil {
		return q, fmt.Errorf("malformed query: %w", err)
	} else if !q.JSON && format != "html" {
		return q, fmt.Errorf("there is no format %.40q: try html or json", format)
	}
	return q, nil
}

// Link returns a reference that has only a query, and so leads to the same handler
// wherever that is mounted.
func (q query) Link() string {
	values := url.Values{"view": {q.View}}
	if q.Path != "/" {
		values.Set("path", q.Path)
	}
	if q.After != "" {
		values.Set("after", q.After)
	}
	if q.JSON {
		values.Set("format", "json")
	}
	return "?" + values.Encode()
}

// AsJSON returns the link to the same page as JSON.
func (q query) AsJSON() string {
	q.JSON = true
	return q.Link()
}

// From returns the link to the page that follows the given item.
func (q query) From(after string) string {
	q.After = after
	return q.Link()
}

// afterNumber reads After for a list that is ordered by number.
func (q query) afterNumber() (uint64, error) {
	n, err := strconv.ParseUint(cmp.Or(q.After, "0"), 10, 63)
	if err != nil {
		return 0, fmt.Errorf("after must be a number, not %.40q", q.After)
	}
	return n, nil
}

const pageSize = 100

// take returns the first items, and whether there are more.
func take[T any](limit int, items iter.Seq[T]) (first []T, more bool) {
	first = []T{} // in JSON, a list and not null
	for item := range items {
		if len(first) == limit {
			return first, true
		}
		first = append(first, item)
	}
	return first, false
}
