// Package replication runs durable, replicated state machines of opaque
// commands among a set of members. It knows nothing of znodes; applications
// use it through package engine.
//
// A [Node] is one member. It holds a replica of every shard, each a Raft group
// with a [Machine] of its own. The root shard also holds the directory: who the
// members are, and which shards there are. Each shard's leader brings its
// group's membership into line with the directory, whatever was interrupted.
//
// One command's way:
//
//   - [Node.Propose] adds it to the member's open batch (proposer.go).
//   - The batch becomes a numbered Raft entry (entry.go), and is proposed again
//     whenever it may have been lost.
//   - Every replica applies each numbered entry once (ledger.go, machine.go).
//   - The proposing member's own replica hands the caller its result.
package replication
