package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// Settings is the application's live configuration.
type Settings struct{ RateLimit int }

// runMember is one instance of the application. All the Paddock calls are here.
func runMember(ctx context.Context, config engine.Config, ttl time.Duration, orders <-chan string) error {
	eng, err := engine.Open(config)
	if err != nil {
		return err
	}
	defer eng.Close()

	// A session's ephemeral nodes and locks go a TTL after its process dies.
	sess, err := eng.NewSession(ctx, session.TTL(ttl))
	if err != nil {
		return err
	}
	if _, err := eng.Create(ctx, "/members/"+config.Name, nil, tree.Ephemeral(sess.ID()), tree.Parents()); err != nil {
		return err
	}

	settings, err := watch.Follow[Settings](ctx, eng, "/settings", json.Unmarshal)
	if err != nil {
		return err
	}
	defer settings.Close()
	go func() {
		for latest, err := range settings.Updates(ctx) {
			if err == nil {
				fmt.Printf("sees the settings %+v\n", latest)
			}
		}
	}()

	fmt.Println("is up at", config.Peers[config.Name])
	m := member{eng: eng, billing: lock.NewRWMutex(sess, "/locks/billing")}
	for order := range orders {
		if err := m.obey(ctx, order); err != nil {
			return fmt.Errorf("%s: %w", order, err)
		}
	}
	return nil
}

type member struct {
	eng     *engine.Engine
	billing *lock.RWMutex
	grant   *lock.Grant
}

func (m *member) obey(ctx context.Context, order string) (err error) {
	switch order {
	case "publish":
		fmt.Println("publishes a rate limit of 250")
		_, err = m.eng.Put(ctx, "/settings", []byte(`{"RateLimit": 250}`))

	case "read-lock":
		if m.grant, err = m.billing.RLock(ctx); err == nil {
			fmt.Println("shares the lock as a reader")
		}

	case "lock":
		// Lock alone would do; TryLock is here to show that it has to wait.
		if m.grant, err = m.billing.TryLock(ctx); errors.Is(err, lock.ErrHeld) {
			fmt.Println("waits for the lock")
			m.grant, err = m.billing.Lock(ctx)
		}
		if err == nil {
			// Real work would run under m.grant.Context(), which ends if the lock is lost.
			fmt.Println("holds the lock alone, with token", m.grant.Token())
		}

	case "unlock":
		if err = m.grant.Unlock(ctx); err == nil {
			fmt.Println("unlocks")
		}

	case "list":
		var names []string
		if names, err = m.eng.Children(ctx, "/members"); err == nil {
			fmt.Println("lists the members", names)
		}
	}
	return err
}
