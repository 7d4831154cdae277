package load

import "time"

// A Unit says what a Figure's value is.
type Unit int

// The units. More is better only for PerSecond.
const (
	PerSecond Unit = iota
	Seconds
	Bytes
	Cores  // processor time over wall time
	Events // which add up over runs, since a median would hide a rare one
)

// A Figure is one measurement.
type Figure struct {
	Name  string
	Unit  Unit
	Value float64
	P99   time.Duration // 0 where there is no latency
}

// Took is the figure of something that happened once.
func Took(name string, d time.Duration) Figure {
	return Figure{Name: name, Unit: Seconds, Value: d.Seconds()}
}

// Rate is the figure of n things done in d.
func Rate(name string, n int, d time.Duration) Figure {
	return Figure{Name: name, Unit: PerSecond, Value: float64(n) / d.Seconds()}
}
