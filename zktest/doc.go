// Package zktest gives tests a ZooKeeper server, connected clients, and faults
// to put between them. It is the counterpart of Curator's TestingServer and
// TestingCluster, and is for tests and demos only.
//
//	srv := zktest.NewServer(t)
//	c := srv.Client(t)
//	srv.Link(c).Expire()
//
// # Which server
//
// [NewServer] starts a server that is embedded in the test and needs only Go.
// With DOCENT_TEST_SERVER=real in the environment, the same test runs on real
// ZooKeeper: the one in ZOOKEEPER_HOME, or else Debian's. [Real], [Embedded]
// and [InMemory] tie a test to one kind. [NewEnsemble] starts three real
// servers. Sessions may last from 200 ms to 60 s, TTL nodes work, and empty
// containers are swept every 100 ms.
//
// Real servers are reused within a test binary. Each test finds no nodes and no
// sessions, but zxids and the root's own counters do not start from zero.
//
// # Faults
//
// Each client from [Server.Client] has a [Link] of its own, which can expire its
// session, partition it, lose a reply, hold a request, and list the frames that
// passed. [Server.Stop] and [Server.Start] affect all clients.
//
// # Failures
//
// Faults and questions are one-liners that return no error. If one cannot be
// carried out, the test fails. A program, which uses [Start] and
// [Server.Connect], gets such errors from [Server.Err] and [Server.Close].
package zktest
