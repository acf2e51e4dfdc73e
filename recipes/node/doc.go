// Package node keeps a node in place: it makes the node again when somebody
// deletes it or its session is lost. It is the counterpart of Curator's
// PersistentNode and PersistentTtlNode.
//
//	n, err := node.Keep(ctx, c, "/workers/w1", []byte("10.0.0.5:8080"))
//	if err != nil {
//		return err
//	}
//	defer n.Close()
//
// The node is ephemeral unless it is [Persistent] or has a [TTL]. Missing
// parents are made as containers.
//
// # Two claims on one path
//
// An ephemeral node belongs to its session. A [Node] that finds another
// session's node at its path neither writes nor deletes it: it reports
// [ErrTaken], and steps in when that node goes. So a process that restarts
// after a crash waits for its old session to expire.
//
// A Node restores the node's existence, and leaves alone data that somebody
// else has written to it, until the next [Node.Set]. Two processes therefore
// never undo each other's work in a loop.
//
// # Outages
//
// A lost connection changes nothing. After a lost session an ephemeral node is
// missing until the client has a new one. A Node is no lock: it is not told
// before its node goes. For that, use package lock or leader.
package node
