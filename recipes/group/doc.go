// Package group tells the processes of a service about each other, and divides
// work among them.
//
// # Membership
//
// [Join] adds this process to a group with a typed payload, and gives it a live
// view of all members. [Watch] gives the view alone.
//
//	me, err := group.Join(ctx, c, "/workers", "w1", Worker{Zone: "a"}, codec.JSON[Worker]())
//	if err != nil {
//		return err
//	}
//	defer me.Close()
//	for members := range me.Changes(ctx) { ... }
//
// Each member is an ephemeral node named after its id, as with Curator's
// GroupMember, so Go and Java can share a group. The node comes back after a
// deletion or a lost session. During an outage a view shows the last members
// that it knew. A view lags, so it must never decide who alone may act.
//
// # Partitioning
//
// A [Partitioner] does decide that. It spreads items evenly over its members,
// and runs a function for each item with a context and a fence. Every item has
// a lock, so the context of one member ends before another can start, unless
// the process is paused; the fence covers that.
package group
