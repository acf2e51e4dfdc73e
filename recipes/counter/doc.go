// Package counter keeps a number that many processes change: a [Counter], a
// source of unique [IDs], and a [Shared] value that every process watches.
//
//	total, err := counter.New(c, "/stats/visits").Add(ctx, 1)
//
// # Layout
//
// A counter is one persistent node with a big-endian number in it: 8 bytes as
// for Curator's DistributedAtomicLong, or 4 as for its DistributedAtomicInteger.
// A missing or empty node is zero. While a client is changing the counter it
// has ephemeral children there, so delete a counter with [framework.Recursive].
//
// # Exactly once
//
// A change waits out a lost connection, and is applied once even if its reply
// is lost. An error that is [framework.ErrUnknownOutcome] means that the context
// or the session ended, or the counter was deleted, with the change under way: it
// counts once or not at all. After any other error it has not counted, and never will.
//
// # Contention
//
// One write carries all the changes that a client has waiting, and each caller
// gets its own total. Clients that keep losing to others take turns, and in a long
// line the one in front also makes the additions of those behind it.
package counter
