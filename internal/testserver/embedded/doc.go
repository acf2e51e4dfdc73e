// Package embedded is a ZooKeeper server that lives in memory, for tests and
// demos. Production runs on a real ensemble.
//
// It has sessions, every node mode, exact Stat fields and zxids, multi and
// multiRead, one-shot and persistent watches, ACLs (world, auth, digest and
// IPv4), the path rules and the size limit. Any other request is answered with
// Unimplemented.
//
// Where releases differ it behaves as Debian's 3.8.0, which asks more of a
// client than 3.9 does:
//
//   - A connection has one watch mode per path, and the last request wins.
//   - Events carry no zxid.
//   - In a multi, create2 is answered as create, without a Stat.
//   - In a multi, a create's mode outranks its opcode, and an unknown mode fails
//     its step instead of the whole request.
//   - removeWatches knows the children, data and any modes only.
//   - exists needs no permission.
//
// The server owns no listener. It serves whatever [net.Conn] it is given, and
// does no I/O under its lock, so over [net.Pipe] it runs in a testing/synctest
// bubble. Replies queue without bound, so a client that does not read stalls
// nobody else.
package embedded
