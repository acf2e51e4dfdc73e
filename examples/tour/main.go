// Tour shows docent's recipes at work: a lock, an election, a cache and a barrier.
//
//	go run ./examples/tour
//	go run ./examples/tour -servers zk1:2181,zk2:2181
//
// Without -servers it starts an embedded server. Otherwise it works under a new
// node, which it removes at the end, and cuts off only its own clients.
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
	"syscall"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

func main() {
	servers := flag.String("servers", "", "ZooKeeper servers; by default, an embedded one")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal kills.
	if err := run(ctx, *servers, os.Stdout); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

// A tour is what the scenes share.
type tour struct {
	server  *zktest.Server
	root    string
	clients map[string]*framework.Client
	out     *log.Logger
	began   time.Time
}

// cast names the workers. Each has a client and a session of its own, as if on its own machine.
var cast = []string{"worker-1", "worker-2", "worker-3"}

func run(ctx context.Context, servers string, out io.Writer) (err error) {
	backend := zktest.Embedded()
	if servers != "" {
		backend = zktest.External(servers)
	}
	server, err := zktest.Start(backend)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	t := &tour{
		server: server, root: "/docent-tour-" + framework.NewID(),
		clients: make(map[string]*framework.Client), out: log.New(out, "", 0), began: time.Now(),
	}
	for _, name := range cast {
		if t.clients[name], err = t.connect(ctx); err != nil {
			return err
		}
	}
	defer func() { err = errors.Join(err, t.tidy(ctx)) }()

	for _, scene := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"Workers share a lock", t.lock},
		{"A leader is cut off", t.election},
		{"A cache follows the configuration", t.cache},
		{"Workers meet at a barrier", t.barrier},
	} {
		t.out.Println(scene.title)
		if err := scene.play(ctx); err != nil {
			return fmt.Errorf("%s: %w", scene.title, err)
		}
		t.out.Println()
	}
	return nil
}

func (t *tour) connect(ctx context.Context, opts ...framework.Option) (*framework.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return t.server.Connect(ctx, append(opts, framework.WithNamespace(t.root))...)
}

// tidy removes the tour's nodes, even after an interrupt.
func (t *tour) tidy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := t.clients[cast[0]].Delete(ctx, "/", framework.Recursive()); !errors.Is(err, framework.ErrNoNode) {
		return err
	}
	return nil
}

func (t *tour) say(who, format string, args ...any) {
	t.out.Printf("  %5.2fs  %-8s  %s", time.Since(t.began).Seconds(), who, fmt.Sprintf(format, args...))
}

// everyone has the whole cast act at once, and stops them all if one fails.
func (t *tour) everyone(ctx context.Context, act func(ctx context.Context, i int, name string) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers sync.WaitGroup
	for i, name := range cast {
		workers.Go(func() {
			if err := act(ctx, i, name); err != nil {
				fail(err)
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}
