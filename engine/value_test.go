package engine_test

import (
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/paddock/paddock/engine/enginetest"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

func TestValueHasEveryEarlierWriteAfterSync(t *testing.T) {
	t.Parallel()
	ctx, c := testkit.Context(t), enginetest.NewCluster(t, 3)
	leader := c.Leader()
	writer, reader := c.Engine(leader), c.Engine((leader+1)%3)
	value := testkit.Must(watch.Follow[int](ctx, reader, "/n", json.Unmarshal))(t)
	defer value.Close()
	c.Degrade(time.Millisecond, 0)
	for n := 1; n <= 30; n++ {
		testkit.Must(writer.Put(ctx, "/n", []byte(strconv.Itoa(n))))(t)
		testkit.OK(t, value.Sync(ctx))
		equal(t, value.Get(), n)
		if n%3 == 0 {
			testkit.OK(t, writer.Delete(ctx, "/n", tree.AnyVersion))
			testkit.OK(t, value.Sync(ctx))
			testkit.Is(t, value.Err(), tree.ErrNoNode)
		}
	}
	value.Close()
	testkit.Is(t, value.Sync(ctx), watch.ErrClosed)
}
