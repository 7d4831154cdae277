package presence_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/presence"
)

func ExampleKeeper() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()

	keeper := presence.NewKeeper(eng)
	defer keeper.Close(ctx)
	node, err := keeper.Announce(ctx, "/workers/w1", []byte("idle"))
	if err != nil {
		log.Fatal(err)
	}
	if err := node.Set(ctx, []byte("busy")); err != nil {
		log.Fatal(err)
	}
	seen, _ := eng.Get(ctx, "/workers/w1")
	fmt.Printf("w1 is %s\n", seen.Data)

	rival := presence.NewKeeper(eng)
	defer rival.Close(ctx)
	_, err = rival.Announce(ctx, "/workers/w1", nil)
	fmt.Println("taken:", errors.Is(err, presence.ErrTaken))

	if err := node.Close(ctx); err != nil {
		log.Fatal(err)
	}
	exists, _ := eng.Exists(ctx, "/workers/w1")
	fmt.Println("exists:", exists)
	// Output:
	// w1 is busy
	// taken: true
	// exists: false
}

// Service discovery: instances join a group, and clients list or follow it.
func ExampleGroup() {
	type Endpoint struct{ Addr string }
	const api = presence.Group[Endpoint]("/services/api")

	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()

	changes := make(chan presence.Change[Endpoint], 8)
	roster, err := api.Follow(ctx, eng, func(c presence.Change[Endpoint]) { changes <- c })
	if err != nil {
		log.Fatal(err)
	}
	defer roster.Close()

	keeper := presence.NewKeeper(eng)
	if _, err := api.Join(ctx, keeper, "api-1", Endpoint{Addr: "10.0.0.1:80"}); err != nil {
		log.Fatal(err)
	}
	change := <-changes
	fmt.Println(change.Type, change.Name, roster.List().Members)

	if err := keeper.Close(ctx); err != nil {
		log.Fatal(err)
	}
	change = <-changes
	fmt.Println(change.Type, change.Name, roster.List().Members)
	// Output:
	// Joined api-1 [{api-1 {10.0.0.1:80}}]
	// Left api-1 []
}
