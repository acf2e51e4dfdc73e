package testserver

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/internal/testserver/probe"
	"github.com/docent-go/docent/internal/wire"
)

const parentEnv = "TESTSERVER_ACT_AS_PARENT"

var dialTCP = new(net.Dialer).DialContext

func TestMain(m *testing.M) {
	if os.Getenv(parentEnv) != "" {
		s, err := Start(context.Background(), Config{})
		if err != nil {
			panic(err)
		}
		fmt.Println(s.Addr(), s.Dir())
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = s.Close()
		return
	}
	goleak.VerifyTestMain(m)
}

func needReal(t *testing.T) {
	t.Helper()
	if os.Getenv("DOCENT_TEST_SERVER") != "real" {
		t.Skip("needs real ZooKeeper: set DOCENT_TEST_SERVER=real")
	}
	t.Parallel()
}

func start(t *testing.T, cfg Config) *Server {
	t.Helper()
	s, err := Start(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func open(t *testing.T, s *Server) *probe.Session {
	t.Helper()
	session, err := probe.Open(t.Context(), dialTCP, s.Addr())
	require.NoError(t, err)
	return session
}

func create(path string) wire.Request {
	return wire.Request{Op: wire.OpCreate, Path: path, ACL: []wire.ACL{{Perms: 31, Scheme: "world", ID: "anyone"}}}
}

func TestServerKeepsItsDataAcrossAPauseAndARestart(t *testing.T) {
	needReal(t)
	s := start(t, Config{})
	require.NoError(t, open(t, s).Must(create("/kept")))

	if err := s.Pause(); !errors.Is(err, errors.ErrUnsupported) {
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, err = probe.Open(ctx, dialTCP, s.Addr())
		require.Error(t, err, "a paused server answered")
		require.NoError(t, s.Resume())
		require.NoError(t, open(t, s).Close())
	}

	s.Stop()
	_, err := dialTCP(t.Context(), "tcp", s.Addr())
	require.Error(t, err)
	require.NoError(t, s.Start(t.Context()))
	require.NoError(t, open(t, s).Must(wire.Request{Op: wire.OpExists, Path: "/kept"}))

	require.NoError(t, s.Close())
	assert.NoDirExists(t, s.Dir())
	assert.ErrorIs(t, s.Start(t.Context()), os.ErrClosed)
}

func TestServerThatCannotStartSaysWhy(t *testing.T) {
	needReal(t)
	_, err := Start(t.Context(), Config{Settings: []string{"tickTime=soon"}})
	assert.ErrorContains(t, err, "soon")
}

func TestServerNoticesThatItsPortWasTaken(t *testing.T) {
	needReal(t)
	s := start(t, Config{})
	s.Stop()
	stranger, err := s.client.Listen(t.Context())
	require.NoError(t, err)
	defer func() { _ = stranger.Close() }()
	go func() {
		for conn, err := stranger.Accept(); err == nil; conn, err = stranger.Accept() {
			_ = conn.Close()
		}
	}()
	assert.ErrorIs(t, s.Start(t.Context()), errPortTaken)
}

func TestServerGoesWhenItsParentIsKilled(t *testing.T) {
	needReal(t)
	if !diesWithParent {
		t.Skip("needs Unix")
	}
	self, err := os.Executable()
	require.NoError(t, err)
	parent := exec.CommandContext(t.Context(), self)
	parent.Env = append(os.Environ(), parentEnv+"=1")
	_, err = parent.StdinPipe()
	require.NoError(t, err)
	out, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	addr, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	require.DirExists(t, dir)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.NoDirExists(t, dir)
		assert.NoError(t, checkUnused(context.Background(), addr))
	}, time.Minute, 10*time.Millisecond)
}

func TestBorrowedServerIsReusedOnlyWhenClean(t *testing.T) {
	needReal(t)
	if !diesWithParent {
		t.Skip("needs Unix")
	}
	first, err := Borrow(t.Context())
	require.NoError(t, err)
	session := open(t, first)
	locked := create("/locked")
	require.NoError(t, session.Must(locked))
	require.NoError(t, session.Must(create("/locked/child")))
	locked.Op, locked.ACL = wire.OpSetACL, []wire.ACL{{Perms: 31, Scheme: "digest", ID: "nobody:x"}}
	require.NoError(t, session.Must(locked))
	require.NoError(t, session.Close())
	require.NoError(t, Return(t.Context(), first))

	second, err := Borrow(t.Context())
	require.NoError(t, err)
	require.Same(t, first, second)
	nodes, err := open(t, second).Walk("/", 10)
	require.NoError(t, err)
	assert.Len(t, nodes, 1)

	require.NoError(t, Return(t.Context(), second))
	assert.False(t, second.Running(), "a server with an open session was kept")
}

func TestServerSpeaksTLS(t *testing.T) {
	needReal(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = "test"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	both := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), cert)

	s := start(t, Config{
		TLS:      true,
		Files:    map[string][]byte{"server.pem": both, "ca.pem": cert},
		Settings: []string{"ssl.keyStore.location=server.pem", "ssl.trustStore.location=ca.pem"},
	})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	dialer := tls.Dialer{Config: &tls.Config{
		RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, MinVersion: tls.VersionTLS12,
	}}
	session, err := probe.Open(t.Context(), dialer.DialContext, s.SecureAddr())
	require.NoError(t, err, s.Log())
	assert.NoError(t, session.Close())
}

func TestHomeHoldsJarsInItselfOrInLib(t *testing.T) {
	home := t.TempDir()
	_, err := jarsIn(home)
	require.ErrorContains(t, err, "no zookeeper*.jar")

	require.NoError(t, os.Mkdir(filepath.Join(home, "lib"), 0o700))
	var want []string
	for _, name := range []string{"lib/zookeeper-jute-3.9.3.jar", "lib/netty.jar", "zookeeper-3.9.3.jar"} {
		want = append(want, filepath.Join(home, name))
		require.NoError(t, os.WriteFile(filepath.Join(home, name), nil, 0o600))
	}
	jars, err := jarsIn(home)
	require.NoError(t, err)
	assert.Equal(t, want, jars)
}
