// Package delay puts a fixed round trip between ZooKeeper clients and their
// servers, without limiting what is in flight.
//
// The proxy is a process of its own. Inside the benchmark it would compete with
// the Go clients for the Go scheduler, and not with the Java client.
package delay

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/docent-go/docent/bench/internal/child"
)

const roundTripEnv = "DOCENT_BENCH_PROXY"

type command struct{ Verb, Server string }

// A Proxy is the running process.
type Proxy struct {
	process *child.Process[command, string]
}

// Start runs this program again as the proxy. The program must call [Main] first.
func Start(ctx context.Context, roundTrip time.Duration) (*Proxy, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	// The sleeping thread keeps one of the scheduler's processors to itself.
	cmd.Env = append(os.Environ(), roundTripEnv+"="+roundTrip.String(), "GOMAXPROCS=3")
	process, err := child.Start[command, string](cmd)
	return &Proxy{process}, err
}

// Listen returns a loopback address that leads to server.
func (p *Proxy) Listen(server string) (string, error) {
	return p.process.Call(command{"listen", server})
}

// Expire ends the sessions of all connected clients, and stalls their new
// connections until [Proxy.Resume].
func (p *Proxy) Expire() error {
	_, err := p.process.Call(command{Verb: "expire"})
	return err
}

// Resume lets clients connect again.
func (p *Proxy) Resume() error {
	_, err := p.process.Call(command{Verb: "resume"})
	return err
}

// Close stops the proxy.
func (p *Proxy) Close() error { return p.process.Close() }

// Main becomes the proxy, and never returns, in a process that [Start] began.
// In any other it does nothing.
func Main() {
	setting := os.Getenv(roundTripEnv)
	if setting == "" {
		return
	}
	roundTrip, err := time.ParseDuration(setting)
	if err != nil {
		log.Fatal(err)
	}
	r := newRelay(roundTrip)
	err = child.Serve(func(c command) (string, error) {
		switch c.Verb {
		case "listen":
			return r.listen(c.Server)
		case "expire":
			return "", r.expire()
		case "resume":
			r.resume()
			return "", nil
		}
		return "", fmt.Errorf("the proxy cannot %q", c.Verb)
	})
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
