//go:build linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/recipes/queue"
)

const (
	counterRoot  = "/counters"
	registerRoot = "/registers"
	queueRoot    = "/queue"
	treeRoot     = "/tree"
)

// current names the node that all workers use just now. Each unknown outcome
// doubles the checker's search, so no node may gather many.
func current(root string) string { return fmt.Sprint(root, "/", int64(now()/(5*time.Second))) }

func (w *worker) unique() string { return fmt.Sprint(w.Name, "-", framework.NewID()) }

func (w *worker) counter(ctx context.Context, name string) {
	repeat(ctx, name, 2*briefly, func() error {
		o := op{Workload: name, Verb: verbAdd, Node: current(counterRoot)}
		if rand.N(4) == 0 {
			o.Verb = verbTotal
		}
		w.call(ctx, o, func(ctx context.Context, o *op) (err error) {
			if c := counter.New(w.client, o.Node); o.Verb == verbAdd {
				o.Result, err = c.Add(ctx, 1)
			} else {
				o.Result, err = c.Get(ctx)
			}
			return err
		})
		return nil
	})
}

// blindCounter is the usual mistake: after a lost reply it starts again.
func (w *worker) blindCounter(ctx context.Context, name string) {
	repeat(ctx, name, briefly, func() error {
		perform(op{Workload: name, Verb: verbAdd, Node: current(counterRoot)}, func(o *op) (err error) {
			value := framework.NewValue(w.client, o.Node, counter.Codec[int64]())
			for {
				o.Result, err = value.Update(ctx, func(n int64) (int64, error) { return n + 1, nil })
				if !errors.Is(err, framework.ErrUnknownOutcome) || ctx.Err() != nil {
					return err
				}
			}
		})
		return nil
	})
}

// register sets, swaps and reads a plain node.
func (w *worker) register(ctx context.Context, name string) {
	var seen op // the last op that showed a version
	repeat(ctx, name, briefly, func() error {
		o := op{Workload: name, Node: current(registerRoot), Value: w.unique(), Expected: seen.Result}
		o.Verb = []verb{verbSet, verbSwap, verbSwap, verbRead}[rand.N(4)]
		if o.Node != seen.Node {
			if _, err := w.client.Create(ctx, o.Node, nil, framework.Parents()); err != nil && !errors.Is(err, framework.ErrNodeExists) {
				return err
			}
			seen = op{Node: o.Node}
		}
		if o = w.call(ctx, o, func(ctx context.Context, o *op) error { return useRegister(ctx, w.client, o) }); o.Outcome == done {
			seen = o
		}
		return nil
	})
}

func useRegister(ctx context.Context, c *framework.Client, o *op) (err error) {
	var stat framework.Stat
	switch o.Verb {
	case verbSet:
		stat, err = c.Set(ctx, o.Node, []byte(o.Value))
	case verbSwap:
		stat, err = c.Set(ctx, o.Node, []byte(o.Value), framework.IfVersion(int32(o.Expected)))
	default:
		// ZooKeeper's reads are linearizable only behind a write of the same session.
		err = c.InSession(ctx, func(ctx context.Context, s *framework.Session) error {
			if _, err := s.Txn(ctx, framework.CheckOp(o.Node)); err != nil {
				return err
			}
			data, got, err := s.Get(ctx, o.Node)
			o.Value, stat = string(data), got
			return err
		})
	}
	o.Result = int64(stat.Version)
	return err
}

func (w *worker) producer(ctx context.Context, name string) {
	q := queue.New(w.client, queueRoot, codec.String())
	repeat(ctx, name, 3*briefly, func() error {
		w.add(ctx, op{Workload: name, Verb: verbPut, Value: w.unique()}, func(ctx context.Context, o *op) error { return q.Put(ctx, o.Value) })
		return nil
	})
}

func (w *worker) consumer(ctx context.Context, name string) {
	q := queue.New(w.client, queueRoot, codec.String())
	repeat(ctx, name, briefly/10, func() error {
		claim, err := q.Take(ctx)
		if err != nil {
			return err
		}
		_ = w.holding("claim", hold{Lock: "claim " + claim.Value}, briefly/2)(claim.Context(), claim.Fence())
		w.call(ctx, op{Workload: name, Verb: verbAck, Node: claim.Path, Value: claim.Value}, func(ctx context.Context, _ *op) error { return claim.Ack(ctx) })
		return claim.Release()
	})
}

// cacheKinds are the caches that each worker keeps. Each also has a subscriber.
var cacheKinds = map[string][]cache.Option{"one-shot": nil, "recursive": {cache.WithRecursiveWatch()}}

// caches keeps copies of a small tree, and changes that tree at random.
func (w *worker) caches(ctx context.Context, name string) {
	var following sync.WaitGroup
	defer following.Wait()
	for kind, opts := range cacheKinds {
		following.Go(func() { expect(name, w.follow(ctx, kind, opts)) })
	}
	repeat(ctx, name, 2*briefly, func() error {
		path := treeRoot
		for range []int{0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3}[rand.N(12)] {
			path += fmt.Sprint("/", rand.N(3))
		}
		w.add(ctx, op{Workload: name, Verb: verbChurn}, func(ctx context.Context, _ *op) (err error) {
			if rand.N(4) == 0 {
				err = w.client.Delete(ctx, path, framework.Recursive())
			} else {
				_, err = w.client.Put(ctx, path, []byte(w.unique()))
			}
			if errors.Is(err, framework.ErrNoNode) || errors.Is(err, framework.ErrNotEmpty) {
				return nil // Another worker came between.
			}
			return err
		})
		return nil
	})
}

// follow offers two views: the cache, and what its events add up to.
func (w *worker) follow(ctx context.Context, kind string, opts []cache.Option) error {
	tree, err := cache.NewTree(w.client, treeRoot, codec.String(), opts...)
	if err != nil {
		return err
	}
	defer tree.Close()
	w.views.Store(kind+" cache", func() view {
		v := view{}
		for path, node := range tree.All() {
			v[path] = node.Value
		}
		return v
	})
	var mu sync.Mutex
	replica := view{}
	w.views.Store(kind+" subscriber", func() view {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(replica)
	})
	for event, err := range tree.Events(ctx) {
		if err != nil {
			return err
		}
		mu.Lock()
		switch event.Type {
		case cache.Added, cache.Changed:
			replica[event.Path] = event.New.Value
		case cache.Removed:
			delete(replica, event.Path)
		}
		mu.Unlock()
	}
	return nil
}
