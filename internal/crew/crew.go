// Package crew runs goroutines that must all be gone when their owner closes.
package crew

import "sync"

// A Crew is a sync.WaitGroup that may be added to while it is being waited for.
type Crew struct {
	mu        sync.Mutex
	disbanded bool
	working   sync.WaitGroup
}

// Go runs work in a goroutine, or reports false if the crew is disbanded.
func (c *Crew) Go(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.disbanded {
		c.working.Go(work)
	}
	return !c.disbanded
}

// Disband refuses further work and waits for what is running.
func (c *Crew) Disband() {
	c.mu.Lock()
	c.disbanded = true
	c.mu.Unlock()
	c.working.Wait()
}
