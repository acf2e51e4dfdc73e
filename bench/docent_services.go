package main

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/recipes/queue"
)

const (
	service = "api"
	port    = 8080
)

type (
	instance = discovery.Instance[discovery.NoPayload]
	registry = discovery.Registry[discovery.NoPayload]
)

func newInstance(id string) instance {
	return instance{Name: service, ID: id, Address: "127.0.0.1", Port: port}
}

func registries(t *ourTrial) []*registry {
	return each(t, func(c *framework.Client) *registry { return discovery.New[discovery.NoPayload](c, t.Path) })
}

func ourRegister(t *ourTrial) (ourOp, error) {
	all := registries(t)
	return func(w *ourWorker) error {
		registration, err := all[w.seat].Register(t.ctx, newInstance(t.fresh()))
		if err != nil {
			return err
		}
		return registration.Close()
	}, nil
}

func ourList(t *ourTrial) (ourOp, error) {
	all := registries(t)
	return func(w *ourWorker) error {
		listing, err := all[w.seat].List(t.ctx, service)
		return expect("instances", len(listing.Enabled), t.Count, err)
	}, nil
}

func ourPick(t *ourTrial) (ourOp, error) {
	provider, err := registries(t)[0].Watch(t.ctx, service)
	if err != nil {
		return nil, err
	}
	t.after(provider.Close)
	return func(*ourWorker) error {
		for range readsPerOp {
			in, err := provider.Pick()
			if err := expect("the port", in.Port, port, err); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func newQueue(c *framework.Client, path string) *queue.Queue[string] {
	return queue.New(c, path+"/items", codec.String(), queue.WithLockPath(path+"/claims"))
}

func queues(t *ourTrial) []*queue.Queue[string] {
	return each(t, func(c *framework.Client) *queue.Queue[string] { return newQueue(c, t.Path) })
}

func ourPut(t *ourTrial) (ourOp, error) {
	all := queues(t)
	return func(w *ourWorker) error { return all[w.seat].Put(t.ctx, t.fresh()) }, nil
}

// fill puts n different items, each in a node of its own.
func fill(ctx context.Context, q *queue.Queue[string], n int) error {
	items := make([]string, n)
	for i := range items {
		items[i] = strconv.Itoa(i)
	}
	for batch := range slices.Chunk(items, 1000) {
		if err := q.Put(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}

func ourFill(t *ourTrial) (ourOp, error) {
	return func(w *ourWorker) error { return fill(t.ctx, newQueue(w.client, t.Path), t.Count) }, nil
}

// ourDrain runs a consumer on each client until all Count items are delivered.
func ourDrain(t *ourTrial) (ourOp, error) {
	ctx, stop := context.WithCancel(t.ctx)
	var consumers sync.WaitGroup
	t.after(func() error { stop(); consumers.Wait(); return nil })

	var seen sync.Map
	delivered := make(chan struct{}, t.Count)
	consume := func(_ context.Context, item string, _ framework.Fence) error {
		if _, again := seen.LoadOrStore(item, true); !again {
			delivered <- struct{}{}
		}
		return nil
	}
	return func(*ourWorker) error {
		for _, q := range queues(t) {
			consumers.Go(func() {
				if err := q.Consume(ctx, consume); ctx.Err() == nil {
					t.cancel(err)
				}
			})
		}
		return receive(t.ctx, delivered, t.Count)
	}, nil
}
