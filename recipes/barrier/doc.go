// Package barrier lets processes wait for each other.
//
// A [Barrier] is a gate: everyone waits while it is set. A [Double] barrier
// starts a computation once enough members have entered, and ends it once all
// have left:
//
//	member, err := barrier.NewDouble(c, "/jobs/17", 3).Enter(ctx)
//	if err != nil {
//		return err
//	}
//	compute()
//	return member.Leave(ctx)
//
// A [Cyclic] barrier keeps a team in step, round after round, and tells the
// others when one of them is gone.
//
// # Nodes
//
// A Barrier is one persistent node. A Double has an ephemeral node for each
// member, and a node named "ready" while a round runs. Both can share a path
// with Curator's. A Cyclic has ephemeral nodes under "members" and "arrivals".
// Each barrier needs a path of its own.
//
// # Faults
//
// Every wait survives a lost connection, and one that gives up stops counting.
// Waits at a Barrier or a Double carry on in a new session; a [Party] ends with
// its session. The others learn of a crash only when its session expires, so
// until then a dead process counts as present.
package barrier
