// Package stdlog gives the standard logger back to the host, when imported.
// It imports so little that it runs right after capnslog has taken it.
package stdlog

import (
	"fmt"
	"log"

	_ "github.com/lni/goutils/logutil/capnslog" // must have done its damage first

	"github.com/paddock/paddock/replication/internal/stdlog/before"
)

func init() {
	// Whatever the host has set in the meantime stays.
	if fmt.Sprintf("%T", log.Writer()) == "capnslog.packageWriter" {
		log.SetOutput(before.Writer)
	}
	if log.Flags() == 0 {
		log.SetFlags(before.Flags)
	}
	if log.Prefix() == "" {
		log.SetPrefix(before.Prefix)
	}
}
