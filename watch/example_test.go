package watch_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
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

func ExampleWatcher() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()
	_, err = eng.Put(ctx, "/services/a", []byte("10.0.0.1"))
	check(err)

	w, err := eng.Watch(ctx, "/services", watch.Children, watch.Initial())
	check(err)
	defer w.Close()
	check(eng.Delete(ctx, "/services/a", tree.AnyVersion))

	for event, err := range w.Events(ctx) {
		check(err)
		fmt.Printf("%s %q\n", event.Type, event.Node.Path)
		if event.Type == watch.Deleted {
			break
		}
	}
	// Output:
	// Created "/services"
	// Created "/services/a"
	// Synced ""
	// Deleted "/services/a"
}

func ExampleWatcher_Ready() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()
	w, err := eng.Watch(ctx, "/paused", watch.Node)
	check(err)
	defer w.Close()
	_, err = eng.Put(ctx, "/paused", []byte("for a migration"))
	check(err)

	select {
	case <-w.Ready():
		event, err := w.Next(ctx)
		check(err)
		fmt.Printf("paused %s\n", event.Node.Data)
	case <-time.After(time.Minute):
		fmt.Println("time for the next batch")
	}
	// Output: paused for a migration
}

func ExampleFrom() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()
	w, err := eng.Watch(ctx, "/orders", watch.Children)
	check(err)
	saved := w.Cursor().String() // any member can go on from this
	w.Close()

	_, err = eng.Put(ctx, "/orders", []byte("open"))
	check(err)

	var cursor watch.Cursor
	check(cursor.UnmarshalText([]byte(saved)))
	w, err = eng.Watch(ctx, "/orders", watch.Children, watch.From(cursor))
	check(err) // on watch.ErrHistoryGone, begin again with watch.Initial
	defer w.Close()
	event, err := w.Next(ctx)
	check(err)
	fmt.Println("missed:", event.Type, event.Node.Path)
	// Output: missed: Created /orders
}

func ExampleCache() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()
	changed := make(chan int, 1)
	cache, err := watch.NewCache(ctx, eng, "/routes", watch.Children, watch.OnChange(func(events []watch.Event) {
		changed <- len(events)
	}))
	check(err)
	defer cache.Close()

	_, err = eng.Multi(ctx, tree.Put("/routes/api", []byte("blue")), tree.Put("/routes/web", []byte("green")))
	check(err)
	fmt.Println(<-changed, "nodes changed at once")
	for _, route := range cache.Children("/routes") {
		fmt.Printf("%s: %s\n", route.Name(), route.Data)
	}
	// Output:
	// 3 nodes changed at once
	// api: blue
	// web: green
}

func ExampleFollow() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	check(err)
	defer eng.Close()
	_, err = eng.Put(ctx, "/config", []byte(`{"Limit": 10}`))
	check(err)

	type Config struct{ Limit int }
	config, err := watch.Follow[Config](ctx, eng, "/config", json.Unmarshal)
	check(err)
	defer config.Close()
	fmt.Println(config.Get().Limit)

	for _, data := range []string{`{"Limit": 20}`, `{"Limit": oops}`} {
		changed := config.Changed()
		_, err = eng.Put(ctx, "/config", []byte(data))
		check(err)
		<-changed
		fmt.Println(config.Get().Limit, "up to date:", config.Err() == nil)
	}
	// Output:
	// 10
	// 20 up to date: true
	// 20 up to date: false
}
