package kerberos_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/zktest"
)

const realm = "DOCENT.TEST"

// A kdc is MIT's, on loopback, with all of its files in a temporary folder.
type kdc struct {
	t    *testing.T
	dir  string
	stop func()
}

const krb5Conf = `[libdefaults]
default_realm = DOCENT.TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[realms]
DOCENT.TEST = {
  kdc = %s
}
`

const kdcConf = `[kdcdefaults]
kdc_listen = %[1]s
kdc_tcp_listen = %[1]s
[realms]
DOCENT.TEST = {
  database_name = %[2]s/principals
  key_stash_file = %[2]s/stash
  supported_enctypes = aes256-cts-hmac-sha1-96:normal
}
[logging]
default = FILE:%[2]s/log
`

func startKDC(t *testing.T) *kdc {
	if os.Getenv(zktest.Env) != "real" {
		t.Skipf("needs real ZooKeeper and Debian's krb5-kdc, krb5-admin-server and krb5-user: set %s=real", zktest.Env)
	}
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	addr := free.Addr().String()

	k := &kdc{t: t, dir: t.TempDir()}
	t.Setenv("KRB5_CONFIG", write(t, k.path("krb5.conf"), fmt.Sprintf(krb5Conf, addr)))
	t.Setenv("KRB5_KDC_PROFILE", write(t, k.path("kdc.conf"), fmt.Sprintf(kdcConf, addr, k.dir)))
	t.Setenv("KRB5CCNAME", "FILE:"+k.path("ccache"))
	k.run("kdb5_util", "create", "-s", "-P", "master")

	require.NoError(t, free.Close())
	ctx, cancel := context.WithCancel(t.Context())
	server := exec.CommandContext(ctx, "krb5kdc", "-n")
	require.NoError(t, server.Start())
	k.stop = sync.OnceFunc(func() { cancel(); _ = server.Wait() })
	t.Cleanup(k.stop)
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond, "the KDC listens")
	return k
}

func write(t *testing.T, path, text string) string {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (k *kdc) path(name string) string { return filepath.Join(k.dir, name) }

func (k *kdc) run(name string, args ...string) {
	out, err := exec.CommandContext(k.t.Context(), name, args...).CombinedOutput()
	require.NoError(k.t, err, "%s", out)
}

func (k *kdc) admin(args ...string) {
	k.run("kadmin.local", append([]string{"-p", "admin"}, args...)...)
}

// newKey gives principal a new key, and returns the keytab that it is added to.
func (k *kdc) newKey(principal string) string {
	path := k.path(strings.ReplaceAll(principal, "/", "_") + ".keytab")
	k.admin("ktadd", "-k", path, principal)
	return path
}

// zooKeeper starts a server whose principal is zookeeper/zk.test.
func (k *kdc) zooKeeper() *zktest.Server {
	k.admin("addprinc", "-randkey", "zookeeper/zk.test")
	return zktest.NewServer(k.t,
		zktest.WithSettings("authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"),
		zktest.WithJVMFlags("-Djava.security.auth.login.config=jaas.conf", "-Djava.security.krb5.conf="+k.path("krb5.conf")),
		zktest.WithFile("jaas.conf", fmt.Appendf(nil, `Server { com.sun.security.auth.module.Krb5LoginModule required
			useKeyTab=true keyTab=%q storeKey=true useTicketCache=false principal="zookeeper/zk.test@%s"; };`,
			k.newKey("zookeeper/zk.test"), realm)))
}
