//go:build linux

package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
)

// A worker is a client process that runs workloads.
type worker struct {
	role
	client *framework.Client
	adding sync.RWMutex
	hushed bool
	views  sync.Map // of func() view, by name
}

type workload func(w *worker, ctx context.Context, name string)

var workloads = map[string]workload{
	"mutex":         twice((*worker).mutex),
	"herd":          (*worker).herd,
	"read-write":    (*worker).readWrite,
	"reentrant":     (*worker).reentrant,
	"election":      (*worker).election,
	"semaphore":     twice((*worker).semaphore),
	"partitioner":   (*worker).partitioner,
	"anchor":        (*worker).anchor,
	"counter":       twice((*worker).counter),
	"blind counter": (*worker).blindCounter,
	"register":      (*worker).register,
	"producer":      (*worker).producer,
	"consumer":      (*worker).consumer,
	"caches":        (*worker).caches,
}

// twice is for recipes that take a short cut between goroutines of one client.
func twice(run workload) workload {
	return func(w *worker, ctx context.Context, name string) {
		var both sync.WaitGroup
		both.Go(func() { run(w, ctx, name) })
		run(w, ctx, name)
		both.Wait()
	}
}

func work(r role) error {
	c, err := framework.New(r.Servers, framework.WithSessionTimeout(r.Session))
	if err != nil {
		return err
	}
	w := &worker{role: r, client: c}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var running sync.WaitGroup
	for _, name := range r.Workloads {
		running.Go(func() { workloads[name](w, ctx, name) })
	}
	err = obey(func(command, _ string) reply {
		views := map[string]view{}
		switch command {
		case "hush", "resume":
			w.adding.Lock()
			w.hushed = command == "hush"
			w.adding.Unlock()
		case "views":
			for name, look := range w.views.Range {
				views[name.(string)] = look.(func() view)()
			}
		case "stop": // The session stays, so that its end hides nothing that was left.
			stop()
			running.Wait()
		}
		return reply{views}
	})
	return errors.Join(err, c.Close(), goleak.Find(goleak.IgnoreAnyFunction("github.com/docent-go/docent/test/chaos.reportStalls")))
}

// about returns between a half and one and a half of d.
func about(d time.Duration) time.Duration { return d/2 + rand.N(d) }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// repeat paces a workload, so that the faults and not the load decide what happens.
func repeat(ctx context.Context, name string, pause time.Duration, step func() error) {
	for sleep(ctx, about(pause)) {
		expect(name, step())
	}
}

// call performs an op with a deadline that some outages pass and some do not.
func (w *worker) call(ctx context.Context, o op, do func(ctx context.Context, o *op) error) op {
	ctx, cancel := context.WithTimeout(ctx, about(w.Session))
	defer cancel()
	return perform(o, func(o *op) error { return do(ctx, o) })
}

// add is call, unless the worker has been hushed so that the tree and the queue can come to rest.
func (w *worker) add(ctx context.Context, o op, do func(ctx context.Context, o *op) error) {
	w.adding.RLock()
	defer w.adding.RUnlock()
	if !w.hushed {
		w.call(ctx, o, do)
	}
}
