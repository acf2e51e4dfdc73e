// Package lock has locks that span processes.
//
//	err := lock.NewMutex(c, "/locks/report").Do(ctx, func(ctx context.Context, fence framework.Fence) error {
//		_, err := c.Put(ctx, "/report", data, fence)
//		return err
//	})
//
// # Which one
//
// [Mutex] is the one to start with: first come, first served, and a release
// wakes at most two waiters. [Keyed] is a mutex for each id, and [Reentrant]
// one that its owner can take again. [RWMutex] lets readers share. [Herd] is a
// single node that all waiters race for. [Semaphore] lets in up to a limit, and
// [Multi] is several locks as one. [Cond] waits for a change under a mutex, and
// a [Lease] outlives its process.
//
// The locks have Do, Acquire and TryAcquire, and are safe for many goroutines, each
// of which contends like a separate process.
//
// # What a hold promises
//
// The holder's context ends before ZooKeeper can grant the lock to another
// client. Holds and places in line survive a short outage; a waiter whose
// session is lost joins again in the next one. Whatever fails, no node is left.
//
// A process that is paused, or whose node an operator deletes, is told late,
// and can believe in a lock that it has lost. So pass the [framework.Fence] to
// whatever the lock protects.
//
// # Nodes
//
// A contender is an ephemeral sequential node, path/_c_<uuid>-lock-<number>,
// as in Curator, so Go and Java services can share a lock. Keep nothing else
// in a lock's folder.
package lock
