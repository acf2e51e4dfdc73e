// Package kerberos logs a client in to ZooKeeper with Kerberos (SASL GSSAPI).
// It is a module of its own, so that only its users depend on gokrb5.
//
//	login, err := kerberos.Keytab("app@EXAMPLE.COM", "/etc/app.keytab")
//	...
//	c, err := framework.Connect(ctx, servers, framework.WithSASL(login))
//
// The server's principal is zookeeper/HOST, with the host as the server list
// has it; see [WithService]. ACLs name the user with [framework.SASLACL].
//
// A ticket is kept until shortly before it expires, so reconnecting needs no
// KDC. The keytab or credential cache is read again for each new ticket, which
// picks up a new key or a fresh kinit. Nothing needs closing: a request to the
// KDC that outlasts its login ends by its own timeout, and serves the next.
//
// Credentials that the KDC or the server refuses close the client with
// [framework.ErrAuthFailed]. After any other failure it tries again.
//
// Keys must be AES. Kerberos proves who both sides are, but ZooKeeper does not
// use it to protect later traffic; TLS does that.
package kerberos
