// Package leader elects one process among many.
//
// [Election.Run] calls a function for as long as this process leads:
//
//	err := leader.New(c, "/scheduler", hostname).Run(ctx, func(ctx context.Context, fence framework.Fence) error {
//		return schedule(ctx, fence) // must return when ctx ends
//	})
//
// A [Latch] stands in the background, for a service that only asks whether it
// leads. An [Observer] lists the candidates and follows the leader, without
// standing.
//
// # Nodes
//
// Each candidate has an ephemeral sequential node that holds its id, and the
// oldest leads. An Election can share a path with Curator's LeaderSelector, and
// a Latch with its LeaderLatch.
//
// # Faults
//
// A short outage ends no term and costs no candidate its place. In a long one,
// the leader's context ends before ZooKeeper can elect another, and it stands
// again when it can. A paused process, or one whose node an operator deletes,
// is told late: guard its writes with the [framework.Fence].
package leader
