// Command config keeps its settings in ZooKeeper, reloads them live, and holds
// on to the last good ones through a bad edit, a deleted node or an outage.
//
//	go run ./examples/config                     # an embedded server, with some edits made for you
//	go run ./examples/config -servers zk1:2181   # then edit /config/greeter with zkCli.sh
//
// It runs until SIGINT or SIGTERM.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/zktest"
)

// Config is the service's settings, as JSON in one node.
type Config struct {
	Greeting string `json:"greeting"`
	Workers  int    `json:"workers"`
}

var defaults = Config{Greeting: "hello", Workers: 1}

// configCodec validates as it decodes, so the cache treats a senseless value like a malformed one.
func configCodec() codec.Codec[Config] {
	strict := codec.StrictJSON[Config]()
	return codec.New(strict.Encode, func(data []byte) (Config, error) {
		cfg, err := strict.Decode(data)
		if err == nil && (cfg.Greeting == "" || cfg.Workers < 1) {
			err = errors.New("a greeting and at least one worker are required")
		}
		return cfg, err
	})
}

func main() {
	servers := flag.String("servers", "", "ZooKeeper servers, such as zk1:2181,zk2:2181 (default: an embedded one)")
	path := flag.String("path", "/config/greeter", "the node that holds the settings")
	every := flag.Duration("every", time.Second, "how often to greet")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *servers, *path, *every, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "config:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, servers, path string, every time.Duration, w io.Writer) error {
	if every <= 0 {
		return errors.New("-every must be positive")
	}
	out, demo := log.New(w, "", 0), servers == ""
	if demo {
		srv, err := zktest.Start(zktest.Embedded())
		if err != nil {
			return err
		}
		defer srv.Close()
		servers = srv.Addr()
	}
	// New does not wait for a server, so the service starts on its defaults even without one.
	c, err := framework.New(servers)
	if err != nil {
		return err
	}
	defer c.Close()

	var current atomic.Pointer[Config]
	current.Store(&defaults)

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { greet(ctx, &current, every, out) })
	if demo {
		background.Go(func() { edit(ctx, c, path, every, out) })
	}

	err = reload(ctx, c, path, &current, out)
	if errors.Is(err, context.Canceled) {
		out.Print("stopping")
		return nil
	}
	return err
}

// reload keeps current at the last good value, until ctx ends.
func reload(ctx context.Context, c *framework.Client, path string, current *atomic.Pointer[Config], out *log.Logger) error {
	for event, err := range cache.WatchNode(ctx, c, path, configCodec()) {
		if err != nil {
			return err
		}
		switch event.Type {
		case cache.Added, cache.Changed:
			current.Store(&event.New.Value)
			out.Printf("loaded %+v", event.New.Value)
		case cache.Failed:
			out.Printf("keeping %+v: %v", *current.Load(), event.Err)
		case cache.Removed:
			out.Printf("keeping %+v: the node is gone or empty", *current.Load())
		case cache.Stale:
			out.Printf("keeping %+v: out of touch with ZooKeeper", *current.Load())
		case cache.Synced:
			out.Printf("following %s", path)
		}
	}
	return nil
}

// greet is the service's work. It reads the settings anew each time.
func greet(ctx context.Context, current *atomic.Pointer[Config], every time.Duration, out *log.Logger) {
	for sleep(ctx, every) {
		cfg := current.Load()
		out.Printf("  %s from %d worker(s)", cfg.Greeting, cfg.Workers)
	}
}

// edit plays an operator who makes two mistakes.
func edit(ctx context.Context, c *framework.Client, path string, every time.Duration, out *log.Logger) {
	for _, text := range []string{
		`{"greeting": "good morning", "workers": 4}`,
		`{"greeting": "good day", "worker": 8}`,
		`{"greeting": "good day", "workers": 0}`,
		`{"greeting": "good evening", "workers": 2}`,
	} {
		if !sleep(ctx, every*3/2) {
			return
		}
		out.Printf("operator writes %s", text)
		if _, err := c.Put(ctx, path, []byte(text)); err != nil {
			out.Printf("operator gives up: %v", err)
			return
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
