package inspect

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/engine"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	stylesheet string
)

// A browser hashes the style sheet with plain line ends, whatever a checkout gave it.
var style = sync.OnceValue(func() string { return strings.ReplaceAll(stylesheet, "\r\n", "\n") })

// policy lets a page have its own style sheet and form, and nothing else.
var policy = sync.OnceValue(func() string {
	hash := sha256.Sum256([]byte(style()))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) +
		"'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
})

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"style":     func() template.CSS { return template.CSS(style()) },
		"link":      func(view, path string) string { return query{View: view, Path: path}.Link() },
		"ancestry":  ancestry,
		"size":      size,
		"timestamp": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	}).Parse(markup))
})

// A page is one answer.
type page struct {
	Query    query
	Status   engine.Status
	Template string
	Content  any // what Template shows, and all that JSON does
	code     int
}

func (p page) write(w http.ResponseWriter, r *http.Request) {
	var body bytes.Buffer
	var err error
	header := w.Header()
	if p.Query.JSON {
		header.Set("Content-Type", "application/json")
		encoder := json.NewEncoder(&body)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(p.Content)
	} else {
		header.Set("Content-Type", "text/html; charset=utf-8")
		err = templates().Execute(&body, p)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	header.Set("Content-Length", strconv.Itoa(body.Len()))
	header.Set("Content-Security-Policy", policy())
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(p.code)
	if r.Method != http.MethodHead {
		_, _ = body.WriteTo(w)
	}
}

type ancestor struct{ Name, Path string }

// ancestry lists the steps from the root, which it leaves out, down to a valid path.
func ancestry(path string) (steps []ancestor) {
	end := 0
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		end += 1 + len(name)
		steps = append(steps, ancestor{name, path[:end]})
	}
	return steps
}

func size(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprint(bytes, " B")
	}
	amount, units := float64(bytes)/(1<<10), "KMGTPE"
	for amount >= 1<<10 {
		amount, units = amount/(1<<10), units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", amount, units[0])
}
