package zktest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/docent-go/docent/internal/testserver"
	"github.com/docent-go/docent/internal/testserver/embedded"
	"github.com/docent-go/docent/internal/testserver/probe"
)

// A backend is one kind of server.
type backend interface {
	addr() string
	dial(ctx context.Context, network, addr string) (net.Conn, error)
	start(ctx context.Context) error
	stop() error
	inspect(ctx context.Context) (*probe.Session, error)
	watchCount(ctx context.Context) (int, error)
	close(ctx context.Context) error
}

func startBackend(ctx context.Context, cfg config) (backend, error) {
	switch {
	case cfg.real.ReadOnly:
		return nil, errors.New("read-only mode needs an ensemble")
	case cfg.kind == kindExternal:
		return &external{servers: cfg.servers}, nil
	case cfg.kind == kindReal && cfg.custom:
		s, err := testserver.Start(ctx, cfg.real.Config)
		return &standalone{server: s}, err
	case cfg.kind == kindReal:
		s, err := testserver.Borrow(ctx)
		return &standalone{server: s, borrowed: true}, err
	default:
		return startInProcess(ctx, cfg)
	}
}

type overTCP struct{}

func (overTCP) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// inProcess is the embedded server, on a loopback port or in memory.
type inProcess struct {
	server *embedded.Server
	port   *testserver.Port // nil in memory

	mu        sync.Mutex
	running   bool
	listener  net.Listener
	accepting sync.WaitGroup
}

func startInProcess(ctx context.Context, cfg config) (*inProcess, error) {
	b := new(inProcess)
	if cfg.kind != kindInMemory {
		port, err := testserver.ReservePort(ctx)
		if err != nil {
			return nil, err
		}
		b.port = &port
	}
	b.server = embedded.New(embedded.Config{SweepInterval: cfg.real.SweepInterval})
	if err := b.start(ctx); err != nil {
		return nil, errors.Join(err, b.close(ctx))
	}
	return b, nil
}

func (b *inProcess) addr() string {
	if b.port == nil {
		return "127.0.0.1:1" // It needs no DNS, and nothing dials it.
	}
	return b.port.Addr()
}

func (b *inProcess) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if b.port != nil {
		return overTCP{}.dial(ctx, network, addr)
	}
	if b.stopped() {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("the server is stopped")}
	}
	near, far := net.Pipe()
	b.server.ServeConn(far)
	return near, nil
}

func (b *inProcess) stopped() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.running
}

func (b *inProcess) start(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running {
		return nil
	}
	b.server.Start()
	if b.port != nil {
		listener, err := b.port.Listen(ctx)
		if err != nil {
			return err
		}
		b.listener = listener
		b.accepting.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				b.server.ServeConn(conn)
			}
		})
	}
	b.running = true
	return nil
}

func (b *inProcess) stop() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running && b.port != nil {
		err = b.listener.Close()
		b.accepting.Wait()
	}
	b.server.Stop()
	b.running = false
	return err
}

func (b *inProcess) inspect(ctx context.Context) (*probe.Session, error) {
	return probe.Open(ctx, b.dial, b.addr())
}

func (b *inProcess) watchCount(context.Context) (int, error) { return b.server.WatchCount(), nil }

func (b *inProcess) close(context.Context) error {
	err := b.stop()
	b.server.Close()
	if b.port != nil {
		b.port.Release()
	}
	return err
}

// standalone is one real server.
type standalone struct {
	overTCP
	server   *testserver.Server
	borrowed bool
}

func (b *standalone) addr() string                    { return b.server.Addr() }
func (b *standalone) start(ctx context.Context) error { return b.server.Start(ctx) }
func (b *standalone) stop() error                     { b.server.Stop(); return nil }

func (b *standalone) inspect(ctx context.Context) (*probe.Session, error) {
	return probe.Open(ctx, b.dial, b.addr())
}

func (b *standalone) watchCount(ctx context.Context) (int, error) { return b.server.WatchCount(ctx) }

func (b *standalone) close(ctx context.Context) error {
	if b.borrowed {
		return testserver.Return(ctx, b.server)
	}
	return b.server.Close()
}

// external is somebody else's servers.
type external struct {
	servers string
	reached atomic.Pointer[string] // so that only the client has to parse servers
}

var errExternal = fmt.Errorf("external servers are not the kit's to control: %w", errors.ErrUnsupported)

func (b *external) addr() string                            { return b.servers }
func (b *external) start(context.Context) error             { return errExternal }
func (b *external) stop() error                             { return errExternal }
func (b *external) watchCount(context.Context) (int, error) { return 0, errExternal }
func (b *external) close(context.Context) error             { return nil }

func (b *external) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := overTCP{}.dial(ctx, network, addr)
	if err == nil {
		b.reached.Store(&addr)
	}
	return conn, err
}

func (b *external) inspect(ctx context.Context) (*probe.Session, error) {
	addr := b.reached.Load()
	if addr == nil {
		return nil, errors.New("connect a client to the external servers first")
	}
	return probe.Open(ctx, b.dial, *addr)
}

// cluster is three real servers.
type cluster struct {
	overTCP
	ensemble *testserver.Ensemble
}

func (b *cluster) addr() string                    { return strings.Join(b.ensemble.Addrs(), ",") }
func (b *cluster) start(ctx context.Context) error { return b.ensemble.Start(ctx) }
func (b *cluster) stop() error                     { b.ensemble.Stop(); return nil }
func (b *cluster) close(context.Context) error     { return b.ensemble.Close() }

func (b *cluster) inspect(ctx context.Context) (*probe.Session, error) {
	leader, err := b.ensemble.Leader(ctx)
	if err != nil {
		return nil, err
	}
	return probe.Open(ctx, b.dial, b.ensemble.Member(leader).Addr())
}

func (b *cluster) watchCount(ctx context.Context) (int, error) {
	total := 0
	for _, i := range b.ensemble.Quorum() {
		n, err := b.ensemble.Member(i).WatchCount(ctx)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}
