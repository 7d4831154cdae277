package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/bench/internal/load"
)

func sampleTable() *table {
	t := &table{columns: []string{"Paddock", "etcd", "ZooKeeper"}, compares: true}
	add := func(name string, unit load.Unit, column string, values ...float64) {
		for _, value := range values {
			t.add(column, load.Figure{Name: name, Unit: unit, Value: value})
		}
	}
	for i, value := range []float64{5, 90_000, 80_000} {
		t.add("Paddock", load.Figure{Name: "Writes", Value: value, P99: time.Duration(i+1) * time.Millisecond})
	}
	add("Writes", load.PerSecond, "etcd", 10_000, 30_000)
	add("Writes", load.PerSecond, "ZooKeeper", 9000)
	add("Writes; on a follower", load.PerSecond, "Paddock", 100)
	add("Writes; on a follower", load.PerSecond, "etcd", 200)
	add("Writes; on an observer", load.PerSecond, "Paddock", 100)
	add("a <b> & c", load.Seconds, "Paddock", 0.0005)
	add("a <b> & c", load.Seconds, "etcd", 0.004)
	add("a <b> & c", load.Seconds, "ZooKeeper", 0.001)
	add("Elections", load.Events, "Paddock", 0, 1, 0)
	add("Elections", load.Events, "etcd", 0, 0, 0)
	return t
}

func TestTableShowsMediansAndTheLeadOverTheBetterPeer(t *testing.T) {
	const want = `| Workload | Paddock | etcd | ZooKeeper | Lead over the better peer |
| --- | --: | --: | --: | --: |
| Writes | 80k/s (p99 2 ms) | 20k/s | 9k/s | **4×** |
| Writes; on a follower | 100/s | 200/s | – | **0.5×** |
| Writes; on an observer | 100/s | – | – | – |
| a <b> & c | 500 µs | 4 ms | 1 ms | **2×** |
| Elections | 1 | 0 | – | – |
`
	if got := sampleTable().markdown(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestFormatKeepsThreeDigits(t *testing.T) {
	for want, figure := range map[string]load.Figure{
		"1M/s":           {Unit: load.PerSecond, Value: 999_999},
		"12.3k/s":        {Unit: load.PerSecond, Value: 12_345},
		"0 B":            {Unit: load.Bytes},
		"-1.5 KiB":       {Unit: load.Bytes, Value: -1536},
		"0.3% of a core": {Unit: load.Cores, Value: 0.003},
	} {
		if got := describe(figure); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestChartDrawsTheMainRowsToScale(t *testing.T) {
	var svg struct {
		Panels []struct {
			Texts []string `xml:"text"`
			Bars  []struct {
				Width int `xml:"width,attr"`
			} `xml:"rect"`
		} `xml:"g"`
	}
	if err := xml.Unmarshal([]byte(sampleTable().chart()), &svg); err != nil {
		t.Fatal(err)
	}
	var names []string
	var widths []int
	for _, panel := range svg.Panels {
		names = append(names, panel.Texts[0])
		for _, bar := range panel.Bars {
			widths = append(widths, bar.Width)
		}
	}
	if !slices.Equal(names, []string{"Writes", "a <b> & c"}) || !slices.Equal(widths, []int{240, 60, 27, 30, 240, 60}) {
		t.Errorf("got panels %q with bars %v", names, widths)
	}
}

func TestPublishReplacesOnlyItsOwnSection(t *testing.T) {
	const before, after = "Intro\n<!-- bench:compare -->\n", "<!-- /bench:compare -->\n<!-- bench:scale -->\nkept\n<!-- /bench:scale -->\n"
	opts := options{suite: "compare", docsDir: t.TempDir()}
	path := filepath.Join(opts.docsDir, "performance.md")
	if err := os.WriteFile(path, []byte(before+"stale\n"+after), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := publish(opts, sampleTable()); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(path)
	if want := before + sampleTable().markdown() + "\n" + caption(opts) + after; string(page) != want {
		t.Errorf("got\n%s\nwant\n%s", page, want)
	}
	if chart, _ := os.ReadFile(filepath.Join(opts.docsDir, "performance.svg")); !strings.HasPrefix(string(chart), "<svg") {
		t.Errorf("got chart %q", chart)
	}
}

func TestSpliceAppendsMissingMarkersAndRefusesHalfAPair(t *testing.T) {
	if got, err := splice("Intro\n", "soak", "new\n"); err != nil || got != "Intro\n\n<!-- bench:soak -->\nnew\n<!-- /bench:soak -->\n" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, page := range []string{"<!-- bench:soak --> prose", "<!-- /bench:soak -->", "<!-- /bench:soak --><!-- bench:soak -->"} {
		if got, err := splice(page, "soak", "new\n"); err == nil {
			t.Errorf("%q became %q", page, got)
		}
	}
}
