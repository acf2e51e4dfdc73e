// Package cache keeps a typed copy of a node, a node's children or a whole tree
// in memory, and current. Curator calls it CuratorCache.
//
//	tree, err := cache.OpenTree(ctx, c, "/config", codec.JSON[Config]())
//	...
//	node, ok := tree.Get("/config/orders")
//
// [OpenTree], [OpenChildren] and [OpenNode] return once the cache is loaded.
// [NewTree], [NewChildren] and [NewNode] return at once, for a service that must
// start without ZooKeeper. [WatchNode] and [WatchChildren] subscribe in one call.
//
// # Guarantees
//
// Once writes stop, a cache equals the server for all nodes that stay readable,
// whatever happened to the connection or the session. Until then it may skip
// values, and may show part of a transaction. It never writes, and its root need
// not exist. Reads come from memory and never wait for the network; during an
// outage they give the last known state, and [Cache.Stale] says so.
//
// # Nodes without a value
//
// A cache never passes off a zero as a value. A node that cannot be decoded or
// read keeps its last good value, and has the reason in [Node].Err and in a
// [Failed] event. With no good value, Get's ok is false. So it is for an empty
// node under a codec that has no empty value, such as JSON; that is no error,
// since parents are usually empty.
//
// # Your code
//
// The codec and the filter run on the cache's own goroutine, and subscribers on
// theirs, so none can delay another cache or the client. All readers share a
// value, and must not change it.
package cache
