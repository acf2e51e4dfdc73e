// Naming is a naming service in one program. Small HTTP servers register under
// the name "greeter", serve for a while and are replaced. A caller finds them
// through ZooKeeper and calls each in turn.
//
//	go run ./examples/naming
//
// With -servers, several copies of the program share their instances.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/retry"
	"github.com/docent-go/docent/zktest"
)

const (
	service  = "greeter"
	patience = 10 * time.Second
)

// details is what an instance says of itself, besides its address.
type details struct {
	Version int `json:"version"`
}

func main() {
	servers := flag.String("servers", "", "ZooKeeper servers, as in zk1:2181,zk2:2181 (default: an embedded one)")
	lifetime := flag.Duration("lifetime", 3*time.Second, "how long the shortest-lived instance serves")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *servers, *lifetime, log.New(os.Stdout, "", log.Ltime))
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		log.Fatal(err)
	}
}

func run(ctx context.Context, servers string, lifetime time.Duration, out *log.Logger) error {
	if lifetime <= 0 {
		return errors.New("-lifetime must be positive")
	}
	if servers == "" {
		srv, err := zktest.Start(zktest.Embedded())
		if err != nil {
			return err
		}
		defer srv.Close()
		servers = srv.Addr()
	}
	connecting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c, err := framework.Connect(connecting, servers)
	if err != nil {
		return err
	}
	defer c.Close()
	registry := discovery.New[details](c, "/examples/naming")
	greeters, err := registry.Watch(connecting, service)
	if err != nil {
		return err
	}
	defer greeters.Close()

	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var tasks sync.WaitGroup
	for slot := range 3 {
		tasks.Go(func() {
			for version := 1; running.Err() == nil; version++ {
				if err := serve(running, registry, version, lifetime+time.Duration(slot)*lifetime/3); err != nil {
					fail(err)
				}
			}
		})
	}
	tasks.Go(func() {
		for listing := range greeters.Listings(running) {
			out.Printf("%d serving, %d leaving", len(listing.Enabled), len(listing.Disabled))
		}
	})
	for retry.Sleep(running, lifetime/6) == nil {
		out.Print(call(greeters))
	}
	tasks.Wait()
	if ctx.Err() == nil {
		return context.Cause(running)
	}
	out.Print("stopped")
	return nil
}

// serve is the life of one instance.
func serve(ctx context.Context, registry *discovery.Registry[details], version int, lifetime time.Duration) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	server := &http.Server{ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "hello from ", listener.Addr())
	})}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	defer server.Close()

	// Register only once the server listens. The ID is made up for us.
	reg, err := registry.Register(ctx, discovery.Instance[details]{
		Name: service, Address: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port,
		URISpec: "{scheme}://{address}:{port}/", Payload: details{Version: version},
	})
	if err != nil {
		return err
	}
	defer reg.Close()
	if err := retry.Sleep(ctx, lifetime); err != nil {
		return err
	}

	// Callers hear of a change a moment late, so go on serving for a while.
	if err := reg.Disable(ctx); err != nil {
		return err
	}
	return retry.Sleep(ctx, lifetime/6)
}

// call greets the next instance, and says what came of it.
func call(greeters *discovery.Provider[details]) string {
	instance, err := greeters.Pick()
	if err != nil {
		return err.Error()
	}
	greeting, err := get(instance.URI())
	if err != nil {
		greeters.MarkDown(instance)
		return fmt.Sprintf("marked down: %v", err)
	}
	return fmt.Sprintf("%s, version %d", greeting, instance.Payload.Version)
}

func get(url string) ([]byte, error) {
	response, err := (&http.Client{Timeout: time.Second}).Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
