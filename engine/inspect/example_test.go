package inspect_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/inspect"
)

func ExampleHandler() {
	eng, err := engine.Open(engine.Config{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()

	// Serve this mux where only operators can reach it.
	mux := http.NewServeMux()
	mux.Handle("/debug/paddock", inspect.Handler(eng, inspect.ShowData(func(path string) bool {
		return strings.HasPrefix(path, "/config/")
	})))

	for _, path := range []string{"/config/limit", "/secrets/pin"} {
		if _, err := eng.Put(context.Background(), path, []byte("250")); err != nil {
			log.Fatal(err)
		}
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/paddock?view=tree&format=json&path="+path, nil))
		var page struct {
			Node struct{ Size int }
			Data struct{ Text string }
		}
		if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s has %d bytes: %q\n", path, page.Node.Size, page.Data.Text)
	}
	// Output:
	// /config/limit has 3 bytes: "250"
	// /secrets/pin has 3 bytes: ""
}
