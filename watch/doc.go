// Package watch follows changes to the tree.
//
// It offers three levels, each built on the one before:
//
//   - A [Watcher] delivers every change in its scope, with its data, once, in
//     its shard's order. It can begin with what exists ([Initial]), or where an
//     earlier watcher stopped, on any member ([From]).
//   - A [Cache] keeps a copy of a node or subtree, and recovers by itself when
//     it falls behind.
//   - A [Value] keeps one node's data decoded, as live configuration needs.
//
// Applications get a Watcher from Engine.Watch:
//
//	w, err := eng.Watch(ctx, "/services", watch.Children, watch.Initial())
//	if err != nil {
//		return err
//	}
//	defer w.Close()
//	for event, err := range w.Events(ctx) {
//		if err != nil {
//			return err
//		}
//		fmt.Println(event.Type, event.Node.Path)
//	}
//
// # Falling behind
//
// A slow watcher never slows a writer. When its backlog passes a bound (see
// [Backlog]), or its member catches up from a snapshot, it delivers the whole
// transactions that it holds and then [ErrLagged]. There is never a silent gap.
//
// # Mounts
//
// A scope may span shards. Each shard's events keep their order; there is none
// among shards, and their revisions do not compare.
package watch
