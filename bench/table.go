package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/bench/internal/load"
)

// A table holds the figures of every run.
type table struct {
	columns  []string
	rows     []*row // in the order in which they first came
	compares bool   // its columns are systems: Paddock and at least one other
}

type row struct {
	name string
	runs map[string][]load.Figure // by column
}

func (t *table) add(column string, figure load.Figure) {
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.name == figure.Name })
	if i < 0 {
		i = len(t.rows)
		t.rows = append(t.rows, &row{figure.Name, make(map[string][]load.Figure)})
	}
	t.rows[i].runs[column] = append(t.rows[i].runs[column], figure)
}

// cell sums up the runs in a column, if there were any.
func (r *row) cell(column string) (load.Figure, bool) {
	runs := r.runs[column]
	if len(runs) == 0 {
		return load.Figure{}, false
	}
	cell := runs[0]
	cell.Value = medianOf(runs, func(f load.Figure) float64 { return f.Value })
	cell.P99 = medianOf(runs, func(f load.Figure) time.Duration { return f.P99 })
	if cell.Unit == load.Events {
		cell.Value = 0
		for _, run := range runs {
			cell.Value += run.Value
		}
	}
	return cell, true
}

func medianOf[T float64 | time.Duration](runs []load.Figure, of func(load.Figure) T) T {
	values := make([]T, len(runs))
	for i, run := range runs {
		values[i] = of(run)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// lead returns how many times better Paddock is than the better of its peers.
func (r *row) lead() (float64, bool) {
	ours, ok := r.cell(string(paddock))
	if !ok || ours.Unit == load.Events || len(r.runs) < 2 {
		return 0, false
	}
	var leads []float64
	for column := range r.runs {
		if theirs, _ := r.cell(column); column != string(paddock) {
			leads = append(leads, merit(ours)/merit(theirs))
		}
	}
	return slices.Min(leads), true
}

// merit is a figure's value, turned so that more is better.
func merit(f load.Figure) float64 {
	if f.Unit == load.PerSecond {
		return f.Value
	}
	return 1 / f.Value
}

func (t *table) markdown() string {
	var out strings.Builder
	line := func(cells []string) { fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | ")) }
	header := append([]string{"Workload"}, t.columns...)
	if t.compares {
		header = append(header, "Lead over the better peer")
	}
	line(header)
	line(append([]string{"---"}, slices.Repeat([]string{"--:"}, len(header)-1)...))
	for _, r := range t.rows {
		cells := slices.Repeat([]string{"–"}, len(header))
		cells[0] = r.name
		for i, column := range t.columns {
			if cell, ok := r.cell(column); ok {
				cells[i+1] = describe(cell)
			}
		}
		if lead, ok := r.lead(); ok && t.compares {
			cells[len(cells)-1] = "**" + times(lead) + "**"
		}
		line(cells)
	}
	return out.String()
}
