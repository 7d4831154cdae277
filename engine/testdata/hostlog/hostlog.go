// Package hostlog stands for an application's own logging set-up. It imports so
// little that its init runs before those of Paddock's dependencies.
package hostlog

import (
	"log"
	"log/slog"
	"os"
)

// Variable names the set-up in the environment: "log", "slog", or none.
const Variable = "PADDOCK_TEST_LOGGING"

func init() {
	switch os.Getenv(Variable) {
	case "log":
		log.SetOutput(os.Stdout)
		log.SetPrefix("host: ")
		log.SetFlags(0)
	case "slog":
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stdout, nil)))
	}
}
