package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/paddock/paddock/bench/internal/load"
)

// A step is a size in which a unit is shown.
type step struct {
	size   float64
	suffix string
}

var steps = map[load.Unit][]step{ // the largest first
	load.PerSecond: {{1e6, "M/s"}, {1e3, "k/s"}, {1, "/s"}},
	load.Seconds:   {{1, " s"}, {1e-3, " ms"}, {1e-6, " µs"}, {1e-9, " ns"}},
	load.Bytes:     {{1 << 30, " GiB"}, {1 << 20, " MiB"}, {1 << 10, " KiB"}, {1, " B"}},
	load.Cores:     {{0.01, "% of a core"}},
	load.Events:    {{1, ""}},
}

func format(unit load.Unit, value float64) string {
	var shown step
	for _, shown = range steps[unit] {
		if round(math.Abs(value)/shown.size, 3) >= 1 {
			break
		}
	}
	return decimal(value/shown.size, 3) + shown.suffix
}

// describe formats a figure with its p99.
func describe(f load.Figure) string {
	if f.P99 == 0 {
		return format(f.Unit, f.Value)
	}
	return fmt.Sprintf("%s (p99 %s)", format(f.Unit, f.Value), format(load.Seconds, f.P99.Seconds()))
}

func times(ratio float64) string { return decimal(ratio, 2) + "×" }

func decimal(x float64, digits int) string { return strconv.FormatFloat(round(x, digits), 'f', -1, 64) }

// round keeps so many significant digits.
func round(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return rounded
}

func commas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", commas(n/1000), n%1000)
}
