// Package queue passes typed items from producers to consumers, in Curator's
// layouts: first in first out ([New]), by priority ([NewPriority]), at a set
// time ([NewDelay]), or with removal by id ([NewByID]).
//
//	jobs := queue.New(c, "/jobs", codec.JSON[Job]())
//	err := jobs.Put(ctx, job)
//
//	claim, err := jobs.Take(ctx)
//	defer claim.Release()
//	run(claim.Context(), claim.Value)
//	err = claim.Ack(ctx)
//
// # Guarantees
//
// A put is applied once, even if its reply is lost. If it fails with
// [framework.ErrUnknownOutcome] it was applied once or not at all.
//
// Delivery is at least once. An item stays in the queue until its [Claim] is
// acknowledged. If the consumer gives it back, or its session ends, the item
// goes to another at once, from its old place. So work may be done twice: make
// it safe to repeat, or guard it with the claim's fence.
//
// # Layout
//
// An item is a persistent sequential child of the queue's node. A claim is an
// ephemeral node of the same name in a second folder; see [WithLockPath].
//
// ZooKeeper keeps everything in memory, and lists a folder in one reply. Use a
// queue for thousands of small items, and not as a message broker.
package queue
