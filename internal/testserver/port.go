package testserver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/docent-go/docent/internal/testserver/probe"
)

// A Port is a loopback TCP port that stays free while its server is stopped.
//
// It lies below the range from which kernels pick, so no outgoing connection
// takes it. Holding the UDP port of the same number keeps it from every other
// caller of ReservePort, in any process.
type Port struct {
	claim net.PacketConn
}

// ReservePort finds a free port. Release it.
func ReservePort(ctx context.Context) (Port, error) {
	const first, last = 12000, 32000
	var lc net.ListenConfig
	var err error
	for range 100 {
		addr := fmt.Sprint("127.0.0.1:", first+rand.N(last-first))
		var claim net.PacketConn
		if claim, err = lc.ListenPacket(ctx, "udp", addr); err != nil {
			continue
		}
		if err = checkUnused(ctx, addr); err == nil {
			return Port{claim}, nil
		}
		_ = claim.Close()
	}
	return Port{}, fmt.Errorf("find a free loopback port: %w", err)
}

func checkUnused(ctx context.Context, addr string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return listener.Close()
}

// Addr returns the port as host:port.
func (p Port) Addr() string { return p.claim.LocalAddr().String() }

// Number returns the port's number.
func (p Port) Number() int { return p.claim.LocalAddr().(*net.UDPAddr).Port }

// Release lets others reserve the port.
func (p Port) Release() { _ = p.claim.Close() }

// Listen listens on the port, waiting if it is in use: a child process that any
// goroutine is starting holds a copy of a closed listener until it execs.
func (p Port) Listen(ctx context.Context) (net.Listener, error) {
	for {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.Addr())
		if err == nil || !probe.Again(ctx, time.Millisecond) {
			return listener, err
		}
	}
}
