package load

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"
)

func TestMergedQuantilesAreWithinOnePercent(t *testing.T) {
	for _, unit := range []time.Duration{time.Nanosecond, time.Microsecond, time.Second} {
		halves := []Tally{NewTally(), NewTally()}
		for i := range 1000 {
			halves[i/500].Observe(time.Duration(i+1) * unit)
		}
		halves[0].Merge(halves[1])
		for _, q := range []float64{0.01, 0.5, 0.99, 1} {
			if got, want := halves[0].Quantile(q), q*1000*float64(unit); math.Abs(float64(got)/want-1) > 0.01 {
				t.Errorf("quantile %v is %v, want %v", q, got, time.Duration(want))
			}
		}
	}
	if got := NewTally().Quantile(0.99); got != 0 {
		t.Errorf("an empty tally has a p99 of %v", got)
	}
}

// cheat is a system that is fast because it does nothing.
type cheat struct{ System }

func (cheat) Set(context.Context, string, []byte) error       { return nil }
func (cheat) Get(context.Context, string) ([]byte, error)     { return make([]byte, 100), nil }
func (cheat) NewMutex(context.Context, string) (Mutex, error) { return openDoor{}, nil }

type openDoor struct{}

func (openDoor) Lock(context.Context) error   { return nil }
func (openDoor) Unlock(context.Context) error { return nil }
func (openDoor) Close(context.Context) error  { return nil }

func TestWorkloadsCatchASystemThatCheats(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, test := range []struct {
		job, want string
		duration  time.Duration // the long ones end at the first error
	}{
		{"write", "does not hold its last write", time.Millisecond},
		{"read", "not value", time.Minute},
		{"lock", "two holders", time.Minute},
	} {
		request := Request{Keys: Keys{[]string{"/keys"}, 100, 100}, Callers: 4, N: 1, Duration: test.duration}
		if _, err := Jobs[cheat]()[test.job](t.Context(), cheat{}, request); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.job, err, test.want)
		}
	}
}
