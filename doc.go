// Package paddock gives a Go application ZooKeeper's coordination with no
// ZooKeeper to run. Each instance of the application embeds a member, the members
// replicate a tree of nodes among themselves, and sessions, watches and locks are
// plain Go calls.
//
//	eng, err := engine.Open(engine.Config{Dir: dir, Name: name, Peers: peers, Secret: secret})
//	defer eng.Close()
//
//	sess, err := eng.NewSession(ctx)
//	grant, err := lock.NewMutex(sess, "/locks/billing").Lock(ctx)
//	defer grant.Unlock(ctx)
//	runBilling(grant.Context(), grant.Token())
//
// This package is empty. Start with engine:
//
//   - [github.com/paddock/paddock/engine] opens a member, and reads and writes the tree.
//   - [github.com/paddock/paddock/tree] has nodes, operations and views.
//   - [github.com/paddock/paddock/session] ties nodes to the life of their holder.
//   - [github.com/paddock/paddock/watch] has watchers, caches and live values.
//   - [github.com/paddock/paddock/lock] has locks, elections, barriers and a work queue.
//   - [github.com/paddock/paddock/presence] has group membership and service discovery.
//   - [github.com/paddock/paddock/engine/enginetest] gives tests a cluster to break.
//   - [github.com/paddock/paddock/engine/metrics] and
//     [github.com/paddock/paddock/engine/inspect] show what a member is doing.
package paddock
