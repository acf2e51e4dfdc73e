package framework_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// selfSigned returns a certificate for name, which is its own authority.
func selfSigned(t *testing.T, name string) (keyPEM, certPEM []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
}

// loopback resolves every name to this machine.
type loopback struct{}

func (loopback) LookupHost(context.Context, string) ([]string, error) {
	return []string{"127.0.0.1"}, nil
}

// A tlsServer has a certificate for zk.test, and trusts the client's.
type tlsServer struct {
	*zktest.Server
	roots  *x509.CertPool
	client []tls.Certificate
}

func newTLSServer(t *testing.T, opts ...zktest.Option) tlsServer {
	t.Parallel()
	serverKey, serverCert := selfSigned(t, "zk.test")
	clientKey, clientCert := selfSigned(t, "app")
	pair, err := tls.X509KeyPair(clientCert, clientKey)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(serverCert)
	return tlsServer{zktest.NewServer(t, append(opts, zktest.WithTLS(append(serverKey, serverCert...), clientCert))...), roots, []tls.Certificate{pair}}
}

// connect gives up after a few attempts, however long those take.
func (s tlsServer) connect(t *testing.T, host string, cfg *tls.Config) (*framework.Client, *zktest.Link, error) {
	_, port, err := net.SplitHostPort(s.SecureAddr())
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(within(t, patience))
	defer cancel()
	link, dials := s.NewLink(), new(atomic.Int32)
	c, err := framework.Connect(ctx, host+":"+port, framework.WithTLS(cfg), framework.WithResolver(loopback{}),
		framework.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			if dials.Add(1) == 5 {
				cancel()
			}
			return link.Dial(ctx, network, addr)
		}))
	if err == nil {
		t.Cleanup(func() { _ = c.Close() })
	}
	return c, link, err
}

func TestTLSChecksTheNameThatTheUserGave(t *testing.T) {
	srv := newTLSServer(t, zktest.WithSettings("ssl.clientAuth=none"))
	c, link, err := srv.connect(t, "zk.test", &tls.Config{RootCAs: srv.roots})
	require.NoError(t, err)
	session := c.SessionID()
	link.Cut()
	require.NoError(t, c.Sync(within(t, patience), "/"))
	require.NoError(t, errOf(c.Put(within(t, patience), "/a", make([]byte, 500_000))))
	assert.Equal(t, session, c.SessionID())

	_, _, err = srv.connect(t, "other.test", &tls.Config{RootCAs: srv.roots})
	assert.ErrorContains(t, err, "valid for zk.test, not other.test")
	_, _, err = srv.connect(t, "zk.test", &tls.Config{RootCAs: x509.NewCertPool()})
	assert.ErrorContains(t, err, "unknown authority")
	_, _, err = srv.connect(t, "other.test", &tls.Config{RootCAs: srv.roots, ServerName: "zk.test"})
	assert.NoError(t, err)
}

func TestMutualTLSGivesAnIdentity(t *testing.T) {
	srv := newTLSServer(t)
	ctx := within(t, patience)
	c, _, err := srv.connect(t, "zk.test", &tls.Config{RootCAs: srv.roots, Certificates: srv.client})
	require.NoError(t, err)
	require.NoError(t, errOf(c.Create(ctx, "/a", nil, framework.NodeACL(framework.AuthACL(framework.PermAll)))))
	acl, _, err := c.GetACL(ctx, "/a")
	require.NoError(t, err)
	assert.Equal(t, []framework.ACL{{Perms: framework.PermAll, Scheme: "x509", ID: "CN=app"}}, acl)

	_, _, err = srv.connect(t, "zk.test", &tls.Config{RootCAs: srv.roots})
	assert.ErrorContains(t, err, "handshake")
}
