// Package presence tells the cluster who is there.
//
// An ephemeral node goes with its session, and a session that has ended never
// comes back. A [Keeper] opens another, and puts its nodes back:
//
//	keeper := presence.NewKeeper(eng)
//	defer keeper.Close(ctx)
//	node, err := keeper.Announce(ctx, "/workers/w1", []byte("idle"))
//
// A [Group] is a directory of such nodes, each with a typed value. It serves for
// group membership and for service discovery:
//
//	const api = presence.Group[Endpoint]("/services/api")
//
//	_, err := api.Join(ctx, keeper, "api-1", Endpoint{Addr: "10.0.0.1:80"})
//	roster, err := api.Follow(ctx, eng, nil)
//	live := roster.List().Members
//
// # One name, two owners
//
// A node is never taken from its owner: the newcomer gets [ErrTaken], or waits if
// it asks for [WhenFree]. An owner that lost its name while it was cut off waits
// to get it back, and [Node.Err] says so. An owner is not held up by its own lost
// session, nor by those that its member had before a restart.
//
// Presence is no lock: it has no queue and no fencing token. For "only one of
// us", use package lock.
package presence
