package kerberos_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/sasl/kerberos"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(m framework.Mechanism, err error) framework.Mechanism {
	if err != nil {
		panic(err)
	}
	return m
}

func errOf[T any](_ T, err error) error { return err }

func TestKerberosOnRealServers(t *testing.T) {
	k := startKDC(t)
	k.admin("addprinc", "-pw", "secret", "+requires_preauth", "alice")
	k.admin("addprinc", "-pw", "secret", "bob")
	k.admin("addprinc", "-randkey", "+requires_preauth", "app/host")
	k.admin("addprinc", "-randkey", "-maxlife", "4m", "brief")
	keytab := k.newKey("app/host")
	k.run("kinit", "-k", "-t", keytab, "app/host")
	srv := k.zooKeeper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	connect := func(t *testing.T, host string, m framework.Mechanism) (*framework.Client, *zktest.Link, error) {
		link := srv.NewLink()
		c, err := framework.Connect(ctx, host, framework.WithSASL(m), framework.WithDialer(
			func(ctx context.Context, network, _ string) (net.Conn, error) {
				return link.Dial(ctx, network, srv.Addr())
			}))
		if err == nil {
			t.Cleanup(func() { _ = c.Close() })
		}
		return c, link, err
	}
	// loggedIn checks that a new node belongs to user, and returns a check that the client can still read it.
	loggedIn := func(t *testing.T, host, user string, m framework.Mechanism) (*zktest.Link, func()) {
		c, link, err := connect(t, host, m)
		require.NoError(t, err)
		path, err := c.Create(ctx, "/n", nil, framework.Sequential())
		require.NoError(t, err)
		check := func() {
			acl, _, err := c.GetACL(ctx, path)
			require.NoError(t, err)
			assert.Equal(t, []framework.ACL{framework.SASLACL(framework.PermAll, user+"@"+realm)}, acl)
		}
		check()
		return link, check
	}

	t.Run("each kind of credentials logs in", func(t *testing.T) {
		loggedIn(t, "zk.test", "alice", must(kerberos.Password("alice", "secret")))
		loggedIn(t, "ZK.test.", "app/host", must(kerberos.Keytab("app/host@"+realm, keytab)))
		loggedIn(t, "other.test", "app/host", must(kerberos.CredentialCache(os.Getenv("KRB5CCNAME"), kerberos.WithService("zookeeper/zk.test"))))
	})

	t.Run("refused credentials close the client", func(t *testing.T) {
		for _, user := range []string{"alice", "bob", "nobody"} {
			_, _, err := connect(t, "zk.test", must(kerberos.Password(user, "hunter2")))
			require.ErrorIs(t, err, framework.ErrAuthFailed, user)
			assert.ErrorIs(t, err, framework.ErrClosed)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	})

	t.Run("an unknown server is named, and is no reason to close", func(t *testing.T) {
		err := must(kerberos.Password("bob", "secret")).Login(ctx, "other.test", nil)
		assert.ErrorContains(t, err, "zookeeper/other.test")
		assert.NotErrorIs(t, err, framework.ErrAuthFailed)
	})

	t.Run("a server must prove who it is", func(t *testing.T) {
		m := must(kerberos.Password("bob", "secret"))
		unsigned := "\x05\x04\x01\xff\x00\x0c\x00\x00" + strings.Repeat("\x00", 8) + "\x01\x00\x00\x00" + strings.Repeat("x", 12)
		for answer, reason := range map[string]string{"": "not a Kerberos token", unsigned[:20]: "not a Kerberos token", unsigned: "did not prove"} {
			assert.ErrorContains(t, m.Login(ctx, "zk.test", func([]byte) ([]byte, error) { return []byte(answer), nil }), reason)
		}
	})

	t.Run("a ticket near its end is replaced, with the newest key", func(t *testing.T) {
		link, check := loggedIn(t, "zk.test", "brief", must(kerberos.Keytab("brief", k.newKey("brief"))))
		requests := func() int {
			log, err := os.ReadFile(k.path("log"))
			require.NoError(t, err)
			return strings.Count(string(log), "brief@"+realm+" for zookeeper/")
		}
		before := requests()
		require.NoError(t, os.Remove(k.path("brief.keytab")))
		k.newKey("brief")
		link.Cut()
		check()
		assert.Greater(t, requests(), before)
	})

	t.Run("reconnecting needs no KDC", func(t *testing.T) {
		link, check := loggedIn(t, "zk.test", "bob", must(kerberos.Password("bob", "secret")))
		k.stop()
		for _, fault := range []func(){link.Cut, link.Expire} {
			fault()
			check()
		}
		err := must(kerberos.Password("bob", "secret")).Login(ctx, "zk.test", nil)
		require.Error(t, err)
		assert.NotErrorIs(t, err, framework.ErrAuthFailed)
	})
}

func TestLoginObeysItsContextWhileTheKDCIsSilent(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	conf := write(t, filepath.Join(t.TempDir(), "krb5.conf"), fmt.Sprintf(krb5Conf, silent.Addr()))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	m := must(kerberos.Password("alice", "secret", kerberos.WithConfig(conf)))
	assert.ErrorIs(t, m.Login(ctx, "zk.test", nil), context.DeadlineExceeded)
}

func TestBadInputFailsAtOnceAndShowsNoSecret(t *testing.T) {
	dir := t.TempDir()
	windows := "\uFEFF" + strings.ReplaceAll(fmt.Sprintf(krb5Conf, "127.0.0.1:1"), "\n", "\r\n")
	conf := kerberos.WithConfig(write(t, filepath.Join(dir, "krb5.conf"), windows))
	require.NoError(t, errOf(kerberos.Password("alice", "hunter2", conf)))
	for reason, err := range map[string]error{
		"missing.conf":           errOf(kerberos.Password("alice", "hunter2", kerberos.WithConfig(filepath.Join(dir, "missing.conf")))),
		"user@REALM":             errOf(kerberos.Password("", "hunter2", conf)),
		"password is empty":      errOf(kerberos.Password("alice", "", conf)),
		"the service must":       errOf(kerberos.Password("alice", "hunter2", conf, kerberos.WithService(""))),
		"read the keytab":        errOf(kerberos.Keytab("alice", filepath.Join(dir, "missing"), conf)),
		"no key for alice@":      errOf(kerberos.Keytab("alice", write(t, filepath.Join(dir, "empty"), "\x05\x02\x00\x00\x00\x00"), conf)),
		"not a valid keytab":     errOf(kerberos.Keytab("alice", write(t, filepath.Join(dir, "cut"), "\x05\x02\x00\x00\x01\x00hunter2"), conf)),
		"not a valid credential": errOf(kerberos.CredentialCache(write(t, filepath.Join(dir, "cache"), "\x05"), conf)),
	} {
		if assert.ErrorContains(t, err, reason) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
