package enginetest_test

import (
	"testing"
	"testing/synctest"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/lock"
)

// This test is the example in the package's documentation: a holder that is cut
// off loses its lock before a rival gets it. The bubble's clock skips the ten
// seconds of the session's TTL.
func TestCutOffHolderLosesItsLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := enginetest.NewCluster(t, 3)
		take := func(member int) *lock.Grant {
			sess, err := cluster.Engine(member).NewSession(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			grant, err := lock.NewMutex(sess, "/locks/billing").Lock(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			return grant
		}

		first := take(0)
		cluster.Partition(0)
		take(1)
		if first.Context().Err() == nil {
			t.Error("two members hold the lock")
		}
	})
}
