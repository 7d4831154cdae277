package lock

// Looks returns how often the grant's owner looked at the queue before it was
// admitted. Each wake-up is a look.
func (g *Grant) Looks() int { return g.contender.looks }

// Parties counts what the process remembers of the queue at path.
func Parties(path string) (n int) {
	for key := range parties.Range {
		if key.(partyKey).path == path {
			n++
		}
	}
	return n
}
