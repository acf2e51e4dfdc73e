package grpcresolver_test

import (
	"context"
	"maps"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/status"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/recipes/discovery/grpcresolver"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	base     = "/services"
	service  = "team/api 100%?"
	patience = time.Minute
	poll     = 5 * time.Millisecond
)

// serve starts a gRPC server, and returns its port.
func serve(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().(*net.TCPAddr).Port
}

func register(t *testing.T, c *framework.Client, port, sslPort int) *discovery.Registration[string] {
	reg, err := discovery.New[string](c, base).Register(t.Context(),
		discovery.Instance[string]{Name: service, Address: "127.0.0.1", Port: port, SSLPort: sslPort, Payload: "ignored"})
	require.NoError(t, err)
	return reg
}

func dial(t *testing.T, target string, builder resolver.Builder) *grpc.ClientConn {
	conn, err := grpc.NewClient(target, grpc.WithResolvers(builder),
		grpc.WithDefaultServiceConfig(grpcresolver.RoundRobin), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// call returns the port that answered.
func call(t *testing.T, conn *grpc.ClientConn) (int, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var from peer.Peer
	if _, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{}, grpc.Peer(&from)); err != nil {
		return 0, err
	}
	return from.Addr.(*net.TCPAddr).Port, nil
}

// awaitPorts waits until a dozen calls in a row succeed, and reach exactly these ports.
func awaitPorts(t *testing.T, conn *grpc.ClientConn, ports ...int) {
	t.Helper()
	want := map[int]bool{}
	for _, port := range ports {
		want[port] = true
	}
	require.Eventually(t, func() bool {
		got := map[int]bool{}
		for range 12 {
			port, _ := call(t, conn)
			got[port] = true
		}
		return maps.Equal(want, got)
	}, patience, poll)
}

func TestCallsFollowInstances(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	servers := srv.Client(t)
	conn := dial(t, grpcresolver.Target(service), grpcresolver.New(srv.Client(t), base))
	_, err := call(t, conn)
	assert.Equal(t, codes.Unavailable, status.Code(err))

	a, b := serve(t), serve(t)
	regA, regB := register(t, servers, a, 0), register(t, servers, b, 0)
	_, err = servers.Put(t.Context(), base+"/"+framework.Escape(service)+"/stray", []byte("garbage"))
	require.NoError(t, err)
	awaitPorts(t, conn, a, b)

	require.NoError(t, regA.Disable(t.Context()))
	awaitPorts(t, conn, b)
	require.NoError(t, regB.Close())
	require.Eventually(t, func() bool {
		_, err := call(t, conn)
		return status.Code(err) == codes.Unavailable
	}, patience, poll)
	require.NoError(t, regA.Enable(t.Context()))
	awaitPorts(t, conn, a)

	require.NoError(t, regA.Close())
	require.NoError(t, conn.Close())
	require.Eventually(t, func() bool { return srv.WatchCount() == 0 }, patience, poll)
}

func TestCallsGoOnThroughAnOutageAndALostSession(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	servers, c := srv.Client(t), srv.Client(t)
	a, b := serve(t), serve(t)
	register(t, servers, a, 0)
	conn := dial(t, grpcresolver.Target(service), grpcresolver.New(c, base))
	awaitPorts(t, conn, a)

	srv.Link(c).Refuse()
	srv.Link(c).Expire()
	register(t, servers, b, 0)
	awaitPorts(t, conn, a)
	srv.Link(c).Heal()
	awaitPorts(t, conn, a, b)
}

func TestCallsAreToldWhenZooKeeperWasNeverReached(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, a := srv.Client(t), serve(t)
	register(t, srv.Client(t), a, 0)
	srv.Link(c).Refuse()
	conn := dial(t, grpcresolver.Target(service), grpcresolver.New(c, base))
	_, err := call(t, conn)
	assert.Equal(t, codes.Unavailable, status.Code(err))
	assert.ErrorContains(t, err, framework.ErrConnectionLost.Error())
	srv.Link(c).Heal()
	awaitPorts(t, conn, a)
}

func TestSSLPort(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	plain, secure, onlyPlain, onlySecure := serve(t), serve(t), serve(t), serve(t)
	register(t, c, plain, secure)
	register(t, c, onlyPlain, 0)
	register(t, c, 0, onlySecure)
	awaitPorts(t, dial(t, grpcresolver.Target(service), grpcresolver.New(c, base)), plain, onlyPlain, onlySecure)
	awaitPorts(t, dial(t, grpcresolver.Target(service), grpcresolver.New(c, base, grpcresolver.WithSSLPort())), secure, onlySecure)
}

func TestBadTargetsAreExplained(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	for target, cause := range map[string]string{"zookeeper://api": "three slashes", "zookeeper:///": "no name"} {
		_, err := call(t, dial(t, target, grpcresolver.New(c, base)))
		assert.ErrorContains(t, err, cause)
	}
}
