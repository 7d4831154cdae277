package inspect_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/engine/inspect"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
)

func serve(h http.Handler, method, query string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequest(method, "/"+query, nil))
	return response
}

func get(t *testing.T, h http.Handler, query string) string {
	t.Helper()
	response := serve(h, http.MethodGet, query)
	if response.Code != http.StatusOK {
		t.Fatalf("%s: %d: %s", query, response.Code, response.Body)
	}
	return response.Body.String()
}

func decode[T any](t *testing.T, h http.Handler, query string) (page T) {
	t.Helper()
	testkit.OK(t, json.Unmarshal([]byte(get(t, h, query)), &page))
	return page
}

func wantIn(t *testing.T, body string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(body, part) {
			t.Errorf("no %q in:\n%.9000s", part, body)
		}
	}
}

func newSession(t *testing.T, eng *engine.Engine) *session.Session {
	return testkit.Must(eng.NewSession(testkit.Context(t), session.TTL(time.Hour)))(t)
}

func showAll(string) bool { return true }

// crawl follows every link from start, as a browser would, and returns the bodies.
func crawl(t *testing.T, client *http.Client, start string) (all string) {
	t.Helper()
	links := regexp.MustCompile(`href="([^"]*)"`)
	for queue, seen := []string{start}, map[string]bool{}; len(queue) > 0; queue = queue[1:] {
		response := testkit.Must(client.Get(queue[0]))(t)
		body := string(testkit.Must(io.ReadAll(response.Body))(t))
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s: %s", queue[0], response.Status, body)
		}
		all += body
		for _, link := range links.FindAllStringSubmatch(body, -1) {
			next := testkit.Must(response.Request.URL.Parse(html.UnescapeString(link[1])))(t).String()
			if !strings.HasPrefix(next, start) {
				t.Fatalf("%s leads out of %s", next, start)
			} else if !seen[next] {
				queue, seen[next] = append(queue, next), true
			}
		}
	}
	return all
}

func TestLinksWorkUnderAnyPrefixAndNamesStayText(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	names := []string{"<script>", "a&b #?%", `"><img src=x>`, "{{.}}", "a+b;c=%2F", "javascript:x", "日本語"}
	sess := newSession(t, eng)
	testkit.OK(t, eng.Mount(ctx, "/<img mount>"))
	for _, name := range names {
		testkit.Must(eng.Put(ctx, "/"+name, []byte("</pre><script>")))(t)
		testkit.Must(lock.NewMutex(sess, "/"+name+"/"+name).Lock(ctx))(t)
	}
	h, mux := inspect.Handler(eng, inspect.ShowData(showAll)), http.NewServeMux()
	mux.Handle("/exact", h)
	mux.Handle("/deep/tree/", h)
	mux.Handle("/stripped/", http.StripPrefix("/stripped/", h))
	mux.Handle("/bare", http.StripPrefix("/bare", h))
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, prefix := range []string{"/exact", "/deep/tree", "/deep/tree/", "/stripped/", "/bare"} {
		all := crawl(t, server.Client(), server.URL+prefix)
		if markup := regexp.MustCompile(`<script|<img`).FindString(all); markup != "" {
			t.Fatalf("a name became markup: %s", markup)
		}
		for _, name := range names {
			wantIn(t, html.UnescapeString(all), ">/"+name+"/"+name+"</a>", `name="path" value="/`+name+"/"+name+`"`)
		}
	}
	if body := serve(h, http.MethodGet, "?view=tree&path=/no/<img>").Body.String(); strings.Contains(body, "<img") {
		t.Errorf("an error became markup: %s", body)
	}
}

func TestPolicyAllowsOnlyTheStyleSheet(t *testing.T) {
	response := serve(inspect.Handler(enginetest.New(t)), http.MethodGet, "")
	hash := sha256.Sum256(regexp.MustCompile(`(?s)<style>(.+)</style>`).FindSubmatch(response.Body.Bytes())[1])
	wantIn(t, response.Header().Get("Content-Security-Policy"),
		"default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+"';")
}

func TestDataIsHiddenUnlessAllowedInCode(t *testing.T) {
	const secret = "hunter2"
	ctx, eng := testkit.Context(t), enginetest.New(t)
	testkit.Must(eng.Put(ctx, "/secrets/pin", []byte(secret)))(t)
	testkit.Must(eng.Put(ctx, "/secrets", []byte("public notice")))(t)
	for shown, h := range map[bool]http.Handler{
		false: inspect.Handler(eng),
		true:  inspect.Handler(eng, inspect.ShowData(func(path string) bool { return path == "/secrets" })),
	} {
		server := httptest.NewServer(h)
		all := crawl(t, server.Client(), server.URL)
		server.Close()
		wantIn(t, all, "7 B <small>hidden")
		if strings.Contains(all, secret) || strings.Contains(all, base64.StdEncoding.EncodeToString([]byte(secret))) {
			t.Error("hidden data was shown")
		}
		if strings.Contains(all, "public notice") != shown {
			t.Errorf("the allowed data should be shown: %v", shown)
		}
	}
}

func TestLargeAndBinaryDataIsCutShortExceptInJSON(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	h := inspect.Handler(eng, inspect.ShowData(showAll))
	for want, data := range map[string][]byte{
		"語語語":         bytes.Repeat([]byte("語"), tree.MaxDataSize/3),
		"ff fe ff fe": bytes.Repeat([]byte{0xff, 0xfe}, tree.MaxDataSize/2),
		"00 00 00 00": make([]byte, tree.MaxDataSize),
	} {
		testkit.Must(eng.Put(ctx, "/a", data))(t)
		body := get(t, h, "?view=tree&path=/a")
		wantIn(t, body, want, "the first ")
		if len(body) > 32<<10 || !utf8.ValidString(body) {
			t.Errorf("%s: the page has %d bytes, or is not UTF-8", want, len(body))
		}
		var page struct {
			Data struct {
				Text   string
				Base64 []byte
			}
		}
		testkit.OK(t, json.Unmarshal([]byte(get(t, h, "?view=tree&path=/a&format=json")), &page))
		if page.Data.Text+string(page.Data.Base64) != string(data) {
			t.Errorf("%s: the JSON has other data", want)
		}
	}
}

func TestTreeShowsOwnersQuotasAndMounts(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	testkit.OK(t, eng.Mount(ctx, "/jobs"))
	sess := newSession(t, eng)
	testkit.Must(eng.Multi(ctx,
		tree.SetQuota("/jobs", tree.Quota{Nodes: 50, Bytes: 3 << 20}),
		tree.Create("/jobs/mine", make([]byte, 1536), tree.Ephemeral(sess.ID())),
		tree.Create("/jobs/brief", nil, tree.TTL(time.Hour))))(t)
	testkit.Must(lock.NewMutex(sess, "/jobs/lock").Lock(ctx))(t)
	h := inspect.Handler(eng)
	wantIn(t, get(t, h, "?view=tree&path=/jobs"), ">mount<", "5 of 50", "1.5 KiB of 3.0 MiB", ">ephemeral<", ">m0</span>\n", "TTL 3600 s", ">lock</a> <span class=\"tag\">container")
	wantIn(t, get(t, h, "?view=tree&path=/jobs/mine&format=json"), `"member": "m0"`, `"size": 1536`)
}

func TestBadRequestsGetAClearAnswer(t *testing.T) {
	h := inspect.Handler(enginetest.New(t))
	for _, c := range []struct {
		method, query string
		code          int
		says          string
	}{
		{http.MethodGet, "view=tree&path=/missing", 404, "does not exist"},
		{http.MethodGet, "view=locks&path=/missing", 404, "does not exist"},
		{http.MethodGet, "view=queue&path=/missing", 404, "does not exist"},
		{http.MethodGet, "view=tree&path=relative", 400, "invalid path"},
		{http.MethodGet, "view=tree&path=/%ff%00", 400, "invalid path"},
		{http.MethodGet, "view=tree&path=/" + strings.Repeat("a", tree.MaxPathLen), 400, "too large"},
		{http.MethodGet, "view=tree&path=%zz", 400, "malformed query"},
		{http.MethodGet, "view=failure", 400, "there is no view"},
		{http.MethodGet, "view=sessions&after=-1", 400, "must be a number"},
		{http.MethodGet, "view=queue&after=18446744073709551615", 400, "must be a number"},
		{http.MethodGet, "view=locks&after=x", 400, "invalid path"},
		{http.MethodPost, "view=status", 405, "read-only"},
		{http.MethodDelete, "view=tree", 405, "read-only"},
	} {
		for format, contentType := range map[string]string{"html": "text/html", "json": "application/json"} {
			response := serve(h, c.method, "?format="+format+"&"+c.query)
			wantIn(t, response.Body.String(), c.says)
			wantIn(t, response.Header().Get("Content-Type"), contentType)
			if response.Code != c.code {
				t.Errorf("%s %.60s: %d, want %d", c.method, c.query, response.Code, c.code)
			}
		}
	}
	wantIn(t, serve(h, http.MethodGet, "?format=xml").Body.String(), "there is no format")
	wantIn(t, serve(h, http.MethodPut, "").Header().Get("Allow"), "GET, HEAD")
	if head := serve(h, http.MethodHead, ""); head.Code != http.StatusOK || head.Body.Len() > 0 {
		t.Errorf("HEAD: %d, with %d bytes", head.Code, head.Body.Len())
	}
}

func TestPagesWorkWithoutQuorumAndAfterClose(t *testing.T) {
	t.Parallel()
	ctx, cluster := testkit.Context(t), enginetest.NewCluster(t, 3)
	cluster.AddObserver()
	eng := cluster.Engine(0)
	testkit.Must(lock.NewMutex(newSession(t, cluster.Engine(1)), "/locks/billing").Lock(ctx))(t)
	testkit.OK(t, eng.Sync(ctx))
	server := httptest.NewServer(inspect.Handler(eng))
	defer server.Close()
	wantIn(t, crawl(t, server.Client(), server.URL), `"ready": true`, ">leader<", `"role": "observer"`)

	cluster.Crash(1, 2)
	testkit.Eventually(t, "the quorum is missed", func() bool { return strings.Contains(eng.Status().Problem, "no quorum") })
	wantIn(t, crawl(t, server.Client(), server.URL), `"ready": false`, "no quorum without voters m1, m2", "not heard", "1 holding")
	cluster.Stop(0)
	wantIn(t, crawl(t, server.Client(), server.URL), "stopped: ", "1 holding")
}

func TestLockShowsItsHoldersAndQueue(t *testing.T) {
	ctx, eng := testkit.Context(t), enginetest.New(t)
	sess := newSession(t, eng)
	const path = "/locks/a b"
	rw := lock.NewRWMutex(sess, path)
	tokens := []uint64{testkit.Must(rw.RLock(ctx))(t).Token(), testkit.Must(rw.RLock(ctx))(t).Token()}
	go func() { _, _ = rw.Lock(ctx) }()
	h := inspect.Handler(eng)
	testkit.Eventually(t, "the writer waits", func() bool { return strings.Contains(get(t, h, "?view=locks"), "2 holding, 1 waiting") })

	type entry struct {
		Member, Mode string
		Session      tree.SessionID
		Token        uint64
		Held         bool
	}
	got := decode[struct{ Entries [3]entry }](t, h, "?view=queue&format=json&path="+url.QueryEscape(path)).Entries
	want := [3]entry{
		{"m0", "read", sess.ID(), tokens[0], true},
		{"m0", "read", sess.ID(), tokens[1], true},
		{"m0", "write", sess.ID(), uint64(eng.View().Revision(path)), false},
	}
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
