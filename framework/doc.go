// Package framework is the ZooKeeper client under docent's recipes.
//
//	c, err := framework.Connect(ctx, "zk1:2181,zk2:2181/app")
//	if err != nil {
//		return err
//	}
//	defer c.Close()
//	_, err = c.Put(ctx, "/config/colour", []byte("blue"))
//
// # Connecting
//
// [Connect] waits for a session, and [New] does not. Either way the [Client]
// reconnects by itself, and opens a new session when one is lost.
// [Client.States] reports each step. [Client.Shutdown] lets holds finish, and
// [Client.Close] ends them.
//
// # Reading and writing
//
// Get, Exists, Children, Create, Set, Put, Delete and Txn are ZooKeeper's
// operations. Read fetches many nodes in few round trips, Walk visits a
// subtree, and [Value] adds a type. Every call obeys its context, and waits
// out a lost connection as [WithRetry] allows.
//
// A write is never applied twice. If its reply is lost, the client looks for
// proof of what happened; without any, the error is [ErrUnknownOutcome].
//
// # Holds and fences
//
// Locks and elections give a [Hold], whose context ends before ZooKeeper can
// grant its place to another client. A paused process is told late, so each
// hold has a [Fence] that makes its stale writes fail.
//
// # Writing a recipe
//
// Docent's own recipes use nothing that is not here. [Client.InSession] gives a
// [Session], whose operations need no retries; a [Watcher] queues events; and
// [Client.Contend] turns ephemeral nodes into a Hold.
package framework
