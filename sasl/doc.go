// Package sasl logs a client in to ZooKeeper with DIGEST-MD5.
//
//	c, err := framework.Connect(ctx, servers, framework.WithSASL(sasl.DigestMD5("alice", password)))
//
// The login runs on every connection, before any other request. ACLs name the
// user with [framework.SASLACL]. A wrong password closes the client with
// [framework.ErrAuthFailed].
//
// The password is not sent, but what is sent allows an offline guess, and the
// traffic after it is not protected. Use TLS as well on a network that you do
// not trust.
//
// Kerberos is in the module github.com/docent-go/docent/sasl/kerberos.
package sasl
