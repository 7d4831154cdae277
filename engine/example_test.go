package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// check stands in for the application's handling of errors.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()

	node, err := eng.Create(ctx, "/config/mode", []byte("blue"), tree.Parents())
	check(err)
	_, err = eng.Set(ctx, "/config/mode", []byte("green"), node.Version)
	check(err)
	_, err = eng.Set(ctx, "/config/mode", []byte("red"), node.Version)
	fmt.Println("stale write refused:", errors.Is(err, tree.ErrBadVersion))

	node, err = eng.Get(ctx, "/config/mode")
	check(err)
	fmt.Printf("%s at version %d\n", node.Data, node.Version)
	// Output:
	// stale write refused: true
	// green at version 1
}

// Every instance runs this, with its own name and the same peers, on every start.
func ExampleOpen_cluster() {
	peers, err := engine.ParsePeers(os.Getenv("PADDOCK_PEERS"))
	check(err)
	eng, err := engine.Open(engine.Config{
		Dir:    "/var/lib/app/paddock",
		Name:   os.Getenv("POD_NAME"),
		Peers:  peers,
		Secret: os.Getenv("PADDOCK_SECRET"),
	})
	check(err)
	defer eng.Close()

	// Open does not wait for the peers; calls do.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	check(eng.Sync(ctx))
	fmt.Println("led by", eng.Status().Leader)
}

func ExampleParsePeers() {
	peers, err := engine.ParsePeers("app-0=app-0.app:7400, app-1=app-1.app:7400")
	check(err)
	fmt.Println(peers)
	// Output: map[app-0:app-0.app:7400 app-1:app-1.app:7400]
}

func ExampleHandle_Multi() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()
	job, err := eng.Put(ctx, "/todo/report", []byte("monthly"))
	check(err)

	move := []tree.Op{tree.Put("/done/report", job.Data), tree.Delete(job.Path, job.Version)}
	_, err = eng.Multi(ctx, move...)
	fmt.Println("first move:", err)

	_, err = eng.Multi(ctx, move...)
	if failed, ok := errors.AsType[*tree.OpError](err); ok {
		fmt.Printf("second move: step %d: %v\n", failed.Index, failed.Err)
	}
	// Output:
	// first move: <nil>
	// second move: step 1: node does not exist
}

func ExampleHandle_Update_counter() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()

	for range 3 {
		node, err := eng.Update(ctx, "/invoices/last", func(data []byte, exists bool) ([]byte, error) {
			if !exists {
				return []byte("1"), nil
			}
			last, err := strconv.Atoi(string(data))
			return []byte(strconv.Itoa(last + 1)), err
		})
		check(err)
		fmt.Printf("invoice %s\n", node.Data)
	}
	// Output:
	// invoice 1
	// invoice 2
	// invoice 3
}

func ExampleHandle_Namespace() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()

	billing, err := eng.Namespace(ctx, "/teams/billing")
	check(err)
	inside, err := billing.Put(ctx, "/currency", []byte("EUR"))
	check(err)
	outside, err := eng.Get(ctx, "/teams/billing/currency")
	check(err)
	fmt.Println(inside.Path, "is", outside.Path)

	fmt.Println(billing.ReadOnly().Delete(ctx, "/currency", tree.AnyVersion))
	// Output:
	// /currency is /teams/billing/currency
	// paddock: the handle is read-only
}

func ExampleHandle_NewSession() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()

	sess, err := eng.NewSession(ctx)
	check(err)
	_, err = eng.Create(ctx, "/workers/a", nil, tree.Ephemeral(sess.ID()), tree.Parents())
	check(err)
	fmt.Println(eng.Children(ctx, "/workers"))

	check(sess.Close(ctx))
	fmt.Println(eng.Children(ctx, "/workers"))
	// Output:
	// [a] <nil>
	// [] <nil>
}

func ExampleHandle_Create_ttl() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()
	w, err := eng.Watch(ctx, "/cooldown", watch.Node)
	check(err)
	defer w.Close()

	_, err = eng.Create(ctx, "/cooldown", nil, tree.TTL(10*time.Millisecond))
	check(err)
	for range 2 {
		event, err := w.Next(ctx)
		check(err)
		fmt.Println(event.Type, event.Node.Path)
	}
	// Output:
	// Created /cooldown
	// Deleted /cooldown
}

func ExampleHandle_Create_container() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()

	_, err = eng.Create(ctx, "/uploads/ann/part-1", nil, tree.ContainerParents())
	check(err)
	check(eng.Delete(ctx, "/uploads/ann/part-1", tree.AnyVersion))
	fmt.Println(eng.Exists(ctx, "/uploads"))
	// Output: false <nil>
}

func ExampleHandle_Multi_quota() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()

	_, err = eng.Multi(ctx, tree.Create("/tenant", nil), tree.SetQuota("/tenant", tree.Quota{Bytes: 10}))
	check(err)
	for _, name := range []string{"a", "b"} {
		_, err = eng.Put(ctx, "/tenant/"+name, []byte("8 bytes."))
		fmt.Println(name, "is over the quota:", errors.Is(err, tree.ErrQuota))
	}
	used, limit, _ := eng.View().Usage("/tenant")
	fmt.Println(used.Bytes, "of", limit.Bytes, "bytes")
	// Output:
	// a is over the quota: false
	// b is over the quota: true
	// 8 of 10 bytes
}

func ExampleHandle_View_paging() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()
	for _, name := range []string{"ada", "bo", "cy", "di", "ed"} {
		_, err = eng.Put(ctx, "/users/"+name, nil)
		check(err)
	}

	page := func(after string) (names []string) {
		for node := range eng.View().ChildrenAfter("/users", after) {
			if names = append(names, node.Name()); len(names) == 2 {
				break
			}
		}
		return names
	}
	for names := page(""); len(names) > 0; names = page(names[len(names)-1]) {
		fmt.Println(names)
	}
	// Output:
	// [ada bo]
	// [cy di]
	// [ed]
}

func ExampleEngine_Mount() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()

	check(eng.Mount(ctx, "/jobs")) // every instance may do this as it starts
	_, err = eng.Put(ctx, "/jobs/report", nil)
	check(err)
	for node := range eng.View().Walk("/") {
		fmt.Println(node.Path)
	}

	_, err = eng.Multi(ctx, tree.Delete("/jobs/report", tree.AnyVersion), tree.Put("/done", nil))
	fmt.Println("spans shards:", errors.Is(err, engine.ErrCrossShard))
	// Output:
	// /
	// /jobs
	// /jobs/report
	// spans shards: true
}

func ExampleRestore() {
	ctx := context.Background()
	old, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	_, err = old.Put(ctx, "/config/mode", []byte("blue"))
	check(err)
	var backup bytes.Buffer
	check(old.Backup(ctx, &backup))
	check(old.Close())

	dir, err := os.MkdirTemp("", "paddock")
	check(err)
	defer os.RemoveAll(dir)
	config := engine.Config{Dir: dir}
	check(engine.Restore(config, &backup))
	eng, err := engine.Open(config)
	check(err)
	defer eng.Close()

	node, err := eng.Get(ctx, "/config/mode")
	check(err)
	fmt.Printf("%s\n", node.Data)
	// Output: blue
}
