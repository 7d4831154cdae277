// Package lock has the recipes that wait: locks, semaphores, elections, barriers
// and a work queue. They use nothing that a [session.Session] does not offer to
// any application.
//
//	grant, err := lock.NewMutex(sess, "/locks/billing").Lock(ctx)
//	if err != nil {
//		return err
//	}
//	defer grant.Unlock(ctx)
//	runBilling(grant.Context(), grant.Token())
//
// # The queue
//
// Whoever wants a lock adds an ephemeral, sequential child to its path, such as
// app-0-W-0000000002, and is admitted in that order; [Queue] lists them. A release
// wakes only those that it may admit. Taking a free lock costs one commit, and so
// does releasing it or handing it over.
//
// The path is created as needed, and then goes with its last entry. It may also
// be any existing node that can have children. Its data and its other children are
// left alone, and a lock below it is a separate lock.
//
// A wait that fails leaves no entry. If its context ends, it returns at once, even
// without a quorum, and the entry is removed in the background.
//
// # Losing a lock
//
// A lock lasts no longer than its session. Do the work under [Grant.Context],
// which ends before an expiry can admit a rival. A process that is paused cannot
// see that in time, so fence what it writes: with [Grant.Guard] in the tree, and
// with [Grant.Token] elsewhere.
//
// # No re-entry
//
// A re-entrant lock must know who is asking. Goroutines have no identity, and to
// take the session for one would let in all that share it. So a second Lock waits
// for the first, as with sync.Mutex. Lock once, at the outermost call, and pass the
// [Grant] down: a function that takes one says that it needs the lock held.
//
// Nor can a read lock become a write lock, since two readers that tried would wait
// for each other. Take the write lock and [Grant.Downgrade] it, or release, lock
// and read again.
package lock
