//go:build linux

package chaos

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/group"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/recipes/lock"
)

const (
	briefly = 150 * time.Millisecond
	forGood = time.Duration(math.MaxInt64 / 4)
	leases  = 2
)

var partitions = []string{"a", "b", "c", "d"}

type holder = func(ctx context.Context, fence framework.Fence) error

func fencedWrite(ctx context.Context, c *framework.Client, fence framework.Fence) func(*op) error {
	return func(o *op) error {
		stat, err := c.Set(ctx, fencedNode, nil, fence)
		o.Result = stat.Mzxid
		return err
	}
}

// holding is the work under every kind of lock.
func (w *worker) holding(workload string, h hold, length time.Duration) holder {
	return func(ctx context.Context, fence framework.Fence) error {
		h := h
		write := func(ctx context.Context) {
			perform(op{Workload: workload, Verb: verbFenced, Hold: h.ID}, fencedWrite(ctx, w.client, fence))
		}
		h.Token = fence.Token()
		h.grant()
		until := now() + about(length)
		for ctx.Err() == nil && now() < until {
			write(ctx)
			sleep(ctx, min(until-now(), about(500*time.Millisecond)))
		}
		h.end(errors.Is(context.Cause(fence.Context()), framework.ErrHoldLost))
		// Like a process that was paused, write once more whatever the context says.
		write(context.WithoutCancel(ctx))
		if h.Lost {
			// Keep the node a while. A grant in this time came by expiry, and shows the margin.
			time.Sleep(w.Session / 2)
		}
		h.release()
		return nil
	}
}

func (w *worker) mutex(ctx context.Context, name string) {
	m := lock.NewMutex(w.client, "/locks/mutex")
	repeat(ctx, name, briefly, func() error {
		// Some waits are given up in the middle of an outage.
		return m.Do(ctx, w.holding(name, hold{Lock: name}, briefly), lock.MaxWait(about(w.Session)))
	})
}

func (w *worker) herd(ctx context.Context, name string) {
	m := lock.NewHerd(w.client, "/locks/herd")
	repeat(ctx, name, 3*briefly, func() error { return m.Do(ctx, w.holding(name, hold{Lock: name}, briefly)) })
}

func (w *worker) readWrite(ctx context.Context, name string) {
	rw := lock.NewRWMutex(w.client, "/locks/read-write")
	repeat(ctx, name, briefly, func() error {
		if rand.N(3) == 0 {
			return rw.Writer().Do(ctx, w.holding(name, hold{Lock: name}, briefly))
		}
		return rw.Reader().Do(ctx, w.holding(name, hold{Lock: name, Shared: true}, 2*briefly))
	})
}

func (w *worker) reentrant(ctx context.Context, name string) {
	m, owner := lock.NewReentrant(w.client, "/locks/reentrant"), lock.NewOwner(w.Name)
	repeat(ctx, name, briefly, func() error {
		return m.Do(ctx, owner, func(ctx context.Context, _ framework.Fence) error {
			return m.Do(ctx, owner, w.holding(name, hold{Lock: name}, briefly))
		})
	})
}

func (w *worker) semaphore(ctx context.Context, name string) {
	s := lock.NewSemaphore(w.client, "/locks/semaphore", leases)
	repeat(ctx, name, briefly, func() error { return s.Do(ctx, w.holding(name, hold{Lock: name, Leases: leases}, 2*briefly)) })
}

func (w *worker) election(ctx context.Context, name string) {
	e := leader.New(w.client, "/election", w.Name)
	repeat(ctx, name, briefly, func() error { return e.Run(ctx, w.holding(name, hold{Lock: name}, 2*briefly)) })
}

// partitioner counts each item as a workload, so that none can be left without a member.
func (w *worker) partitioner(ctx context.Context, name string) {
	p := group.NewPartitioner(w.client, "/partition", w.Name, partitions)
	expect(name, p.Run(ctx, func(ctx context.Context, item string, fence framework.Fence) error {
		return w.holding(name+" "+item, hold{Lock: name + " " + item}, forGood)(ctx, fence)
	}))
}

// anchor keeps a lock of the worker's own for good, and waits for every other
// worker's. So each session that expires has a hold to lose, and a rival for it.
func (w *worker) anchor(ctx context.Context, name string) {
	var contending sync.WaitGroup
	for i := range workerCount {
		owner := workerName(i)
		work := w.holding("challenger", hold{Lock: name + " " + owner}, briefly/2)
		if owner == w.Name {
			work = w.holding(name, hold{Lock: name + " " + owner}, forGood)
		}
		m := lock.NewMutex(w.client, "/locks/"+owner)
		contending.Go(func() { repeat(ctx, name, briefly, func() error { return m.Do(ctx, work) }) })
	}
	contending.Wait()
}
