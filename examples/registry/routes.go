package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/presence"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// config is the zero value until the first PUT.
type config struct {
	Greeting string `json:"greeting"`
	Limit    uint   `json:"limit"`
}

func routes(eng *engine.Engine, roster *presence.Roster[endpoint], current *watch.Value[config]) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /instances", func(w http.ResponseWriter, _ *http.Request) {
		live := map[string]endpoint{}
		for _, member := range roster.List().Members {
			live[member.Name] = member.Value
		}
		reply(w, live)
	})
	mux.HandleFunc("GET /config", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, current.Get())
	})
	mux.HandleFunc("PUT /config", func(w http.ResponseWriter, r *http.Request) {
		putConfig(w, r, eng)
	})
	return mux
}

func putConfig(w http.ResponseWriter, r *http.Request, eng *engine.Engine) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, tree.MaxDataSize))
	if err == nil {
		// Running instances would keep the last good value, but a new one would have none.
		err = json.Unmarshal(data, new(config))
	}
	if err != nil {
		http.Error(w, "bad config: "+err.Error(), http.StatusBadRequest)
		return
	}

	ctx, cancel := context.WithTimeout(r.Context(), patience/2) // within a shutdown's
	defer cancel()
	switch _, err := eng.Put(ctx, configPath, data); {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, engine.ErrUnknownOutcome):
		http.Error(w, "the config may yet take effect: "+err.Error(), http.StatusGatewayTimeout)
	default:
		http.Error(w, "the config is unchanged: "+err.Error(), http.StatusServiceUnavailable)
	}
}

func reply[T config | map[string]endpoint](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}
