package opstest

import (
	"flag"
	"testing"

	"go.uber.org/goleak"
)

// TestMain fails the run if any member, however it ended, left a goroutine.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // most tests wait more than they work
	goleak.VerifyTestMain(m)
}
