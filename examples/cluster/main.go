// Cluster runs three processes, each with a Paddock member embedded, and takes them
// through live configuration, shared and exclusive locks, and a crash:
//
//	go run ./examples/cluster
//
// The Paddock calls are in member.go: start there. This file has the story, and
// process.go the plumbing that starts the processes and talks to them.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"
)

var ttl = flag.Duration("ttl", 3*time.Second, "how long a session outlives its process")

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

// story gives the members orders, and fails unless they answer as they should.
func story(c *cluster) {
	first, second, third := c.members[0], c.members[1], c.members[2]

	c.chapter("Three processes form a cluster")
	for _, m := range c.members {
		m.says("is up")
	}
	first.do("list").says("lists the members [app-0 app-1 app-2]")

	c.chapter("A change of settings reaches every member")
	first.do("publish").says("publishes")
	for _, m := range c.members {
		m.says("sees the settings {RateLimit:250}")
	}

	c.chapter("Readers share a lock while a writer waits")
	first.do("read-lock").says("shares")
	second.do("read-lock").says("shares")
	third.do("lock").says("waits")
	first.do("unlock").says("unlocks")
	second.do("unlock").says("unlocks")
	third.holdsWithAHigherToken()

	c.chapter("The lock passes round, and its fencing token rises")
	holder := third
	for _, next := range c.members {
		next.do("lock").says("waits")
		holder.do("unlock").says("unlocks")
		next.holdsWithAHigherToken()
		holder = next
	}

	c.chapter(fmt.Sprintf("The holder dies; %v later its ephemeral node goes, and the lock moves on", *ttl))
	first.do("lock").says("waits")
	holder.kill()
	first.holdsWithAHigherToken()
	second.do("list").says("lists the members [app-0 app-1]")
}
