package main

import (
	"fmt"
	"html"
	"strings"

	"github.com/paddock/paddock/bench/internal/load"
)

const (
	panelWidth, panelGap = 400, 40
	labelWidth, barWidth = 80, 240
	barHeight, barPitch  = 14, 19
	headHeight           = 44
	margin               = 16
)

// chartStyle gives the chart a ground of its own, so that it reads on any page,
// whether or not that follows the reader's colour scheme.
const chartStyle = `<style>
svg{--ground:#fff;--ink:#1f2328;--faint:#59636e;--ours:#0969da;--theirs:#afb8c1}
@media (prefers-color-scheme:dark){svg{--ground:#0d1117;--ink:#e6edf3;--faint:#9198a1;--ours:#4493f8;--theirs:#484f58}}
text{font:12px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:var(--ink)}
.name{font-size:13px;font-weight:600}.note{font-size:11px;fill:var(--faint)}
.ground{fill:var(--ground)}.ours{fill:var(--ours);font-weight:600}.theirs{fill:var(--theirs)}
</style>
`

// chart draws the main rows as panels of bars, two abreast, each to its own
// linear scale.
func (t *table) chart() string {
	panelHeight := headHeight + len(t.columns)*barPitch + 10
	var body strings.Builder
	panels := 0
	for _, r := range t.rows {
		if _, ok := r.lead(); !ok || strings.Contains(r.name, aside) {
			continue
		}
		x, y := margin+panels%2*(panelWidth+panelGap), margin+panels/2*panelHeight
		fmt.Fprintf(&body, "<g transform=\"translate(%d %d)\">\n%s</g>\n", x, y, r.panel(t.columns))
		panels++
	}
	width, height := 2*(margin+panelWidth)+panelGap, 2*margin+(panels+1)/2*panelHeight
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%s, measured side by side</title>
%s<rect class="ground" width="100%%" height="100%%" rx="8"/>
%s</svg>
`, width, height, html.EscapeString(strings.Join(t.columns, ", ")), chartStyle, body.String())
}

func (r *row) panel(columns []string) string {
	var out strings.Builder
	text := func(x, y int, class, words string) {
		fmt.Fprintf(&out, "<text x=\"%d\" y=\"%d\" class=%q>%s</text>\n", x, y, class, html.EscapeString(words))
	}
	ours, _ := r.cell(string(paddock))
	lead, _ := r.lead()
	better := "shorter"
	if ours.Unit == load.PerSecond {
		better = "longer"
	}
	text(0, 14, "name", r.name)
	text(0, 31, "note", fmt.Sprintf("%s is better · lead over the better peer: %s", better, times(lead)))

	var longest float64
	for _, column := range columns {
		cell, _ := r.cell(column)
		longest = max(longest, cell.Value)
	}
	for i, column := range columns {
		cell, ok := r.cell(column)
		if !ok {
			continue
		}
		bar, words := "theirs", "plain"
		if column == string(paddock) {
			bar, words = "ours", "ours"
		}
		y, length := headHeight-4+i*barPitch, max(int(barWidth*cell.Value/longest), 1)
		text(0, y+11, words, column)
		fmt.Fprintf(&out, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\" class=%q/>\n", labelWidth, y, length, barHeight, bar)
		text(labelWidth+length+6, y+11, words, format(cell.Unit, cell.Value))
	}
	return out.String()
}
