// Orders is an HTTP service that changes each order under a lock of its own.
// It starts while ZooKeeper is down, has a readiness probe, and finishes the
// requests under way when it gets SIGTERM.
//
//	go run ./examples/orders
//	curl -d tea localhost:8080/orders/17/items
//	curl localhost:8080/orders/17
//	curl localhost:8080/readyz
//
// Without -servers it starts an embedded server.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// drainTime is within the 30 s that Kubernetes allows by default.
const drainTime = 20 * time.Second

func main() {
	servers := flag.String("servers", "", "ZooKeeper servers; by default, an embedded one")
	address := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	linger := flag.Duration("linger", time.Second, "how long to serve on after a signal, while load balancers notice")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills.
	if err := run(ctx, *servers, listener, *linger); err != nil {
		log.Fatal(err)
	}
}

// run serves until ctx ends, and then drains.
func run(ctx context.Context, servers string, listener net.Listener, linger time.Duration) error {
	if servers == "" {
		embedded, err := zktest.Start(zktest.Embedded())
		if err != nil {
			return err
		}
		defer embedded.Close()
		servers = embedded.Addr()
	}
	// Unlike Connect, New does not wait for a server.
	c, err := framework.New(servers, framework.WithLogger(slog.Default()))
	if err != nil {
		return err
	}
	defer c.Close()

	ready := func() bool { return ctx.Err() == nil && c.State().IsConnected() }
	server := &http.Server{Handler: newService(c, newStore(), ready), ReadTimeout: 10 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("serving", "address", listener.Addr())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	slog.Info("draining")
	time.Sleep(linger)
	drain, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	// HTTP goes first: the requests under way still need their locks.
	return errors.Join(server.Shutdown(drain), c.Shutdown(drain))
}
