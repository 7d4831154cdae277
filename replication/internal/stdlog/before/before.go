// Package before records the standard logger's settings just before capnslog,
// which Dragonboat imports, overwrites them.
//
// Go initializes the first package, by import path, whose imports are done.
// capnslog needs log/syslog, and this package has the imports of log/syslog
// and sorts ahead of it, so it runs as late as it can and still be first.
package before

import (
	"log"
	_ "net" // for the order of initialization
)

// The standard logger's settings.
var (
	Writer = log.Writer()
	Flags  = log.Flags()
	Prefix = log.Prefix()
)
