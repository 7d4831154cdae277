// Command paddock is a benchmark member that embeds Paddock, on its defaults and
// with mutual TLS from a Secret. Beside the jobs that all systems share, it has
// those of the scale and soak suites.
package main

import (
	"maps"

	"github.com/paddock/paddock/bench/internal/load"
)

func main() {
	jobs := load.Jobs[*system]()
	maps.Copy(jobs, map[string]load.Job[*system]{
		"start-profile": startProfile, "stop-profile": stopProfile,
		"calls": calls, "deep": deepPaths, "nodes": manyNodes, "directory": largeDirectory,
		"sessions": manySessions, "ephemerals": manyEphemerals, "waiters": manyWaiters,
		"restart": restart, "backup": backup, "sync": catchUp, "membership": changeMembership,
		"mount": mount, "flood": flood, "mix": mix,
	})
	load.Main(open, jobs)
}
