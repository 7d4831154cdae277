// Package znode is the state machine behind package tree.
//
// A [Tree] is one shard. One goroutine applies transactions to it, and after
// each batch publishes an immutable [Snapshot] and the [Change] list that led
// there. A [Forest] joins the snapshots of all shards into one tree.View.
//
// The caller's side of a write is [EncodeTxn] and [DecodeResult]; the disk's
// side is [Tree.Unsaved] and [Load].
//
// Replicas must agree, so nothing here reads a clock, does I/O, starts a
// goroutine or depends on the order of a map. Times are arguments, in Unix
// nanoseconds.
package znode
