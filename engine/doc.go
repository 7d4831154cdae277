// Package engine embeds a member of a Paddock cluster in an application.
//
// [Open] starts one. Its [Engine] reads and writes the tree, and opens the
// sessions and watchers that packages lock, presence and watch build on. Every
// call works on every member, and is safe for concurrent use.
//
// # Waiting and retrying
//
// A call waits for a leader for as long as its context allows, and the engine
// repeats whatever the network loses. A write is applied once, so there is no
// retry loop to write.
//
// # Errors
//
// A write that fails has changed nothing, unless its error matches
// [ErrUnknownOutcome]. Failures of an operation are a *tree.OpError. A member
// whose disk fails, or that is removed, stops by itself and leaves the process
// running: see [Engine.Done].
package engine
