package session_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/session"
)

func ExampleSession_Context() {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	sess, err := eng.NewSession(ctx, session.TTL(30*time.Second))
	if err != nil {
		log.Fatal(err)
	}

	_ = eng.Close() // a TTL out of touch with the cluster would do the same

	<-sess.Context().Done()
	fmt.Println("ended:", errors.Is(context.Cause(sess.Context()), session.ErrExpired))
	// Output: ended: true
}
