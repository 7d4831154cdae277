package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/presence"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/watch"
)

const (
	instances  = presence.Group[endpoint]("/registry/instances")
	configPath = "/registry/config"

	unlistAfter = 5 * time.Second  // how long a dead instance stays listed
	patience    = 10 * time.Second // for a client, a quorum or a shutdown
)

type endpoint struct {
	URL string `json:"url"`
}

// serve registers this instance, and answers on listener until ctx ends.
func serve(ctx context.Context, eng *engine.Engine, listener net.Listener) error {
	// The keeper registers again after a lost session.
	keeper := presence.NewKeeper(eng, session.TTL(unlistAfter))
	defer keeper.Close(ctx) // once ctx has ended this does not wait, but the engine's Close does
	self := endpoint{URL: "http://" + listener.Addr().String()}
	if _, err := instances.Join(ctx, keeper, eng.Name(), self); err != nil {
		return fmt.Errorf("register: %w", err)
	}

	roster, err := instances.Follow(ctx, eng, nil)
	if err != nil {
		return fmt.Errorf("follow the instances: %w", err)
	}
	defer roster.Close()
	current, err := watch.Follow[config](ctx, eng, configPath, json.Unmarshal)
	if err != nil {
		return fmt.Errorf("follow the config: %w", err)
	}
	defer current.Close()

	server := &http.Server{Handler: routes(eng, roster, current), ReadTimeout: patience}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("serving", "url", self.URL)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		return server.Shutdown(draining)
	}
}
