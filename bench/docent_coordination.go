package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/recipes/lock"
)

// settleTime lets waiters set their watches before a timed release.
const settleTime = 30 * time.Millisecond

type guarded = func(context.Context, framework.Fence) error

func guard(t *ourTrial, w *ourWorker, weight, limit int) guarded {
	return func(context.Context, framework.Fence) error { return t.section(w, weight, limit) }
}

type locker interface {
	Do(ctx context.Context, fn guarded, opts ...lock.Option) error
}

func contend(t *ourTrial, limit int, build func(*framework.Client) locker) (ourOp, error) {
	locks := each(t, build)
	return func(w *ourWorker) error { return locks[w.seat].Do(t.ctx, guard(t, w, 1, limit)) }, nil
}

func ourMutex(t *ourTrial) (ourOp, error) {
	return contend(t, 1, func(c *framework.Client) locker { return lock.NewMutex(c, t.Path) })
}

func ourHerd(t *ourTrial) (ourOp, error) {
	return contend(t, 1, func(c *framework.Client) locker { return lock.NewHerd(c, t.Path) })
}

func ourSemaphore(t *ourTrial) (ourOp, error) {
	return contend(t, t.Count, func(c *framework.Client) locker { return lock.NewSemaphore(c, t.Path, t.Count) })
}

func ourKeyed(t *ourTrial) (ourOp, error) {
	locks := each(t, func(c *framework.Client) *lock.Keyed { return lock.NewKeyed(c, t.Path) })
	return func(w *ourWorker) error { return locks[w.seat].Do(t.ctx, t.fresh(), guard(t, w, 1, t.Workers)) }, nil
}

// ourRW writes once in Count operations, or never if that is zero.
func ourRW(t *ourTrial) (ourOp, error) {
	locks := each(t, func(c *framework.Client) *lock.RWMutex { return lock.NewRWMutex(c, t.Path) })
	return func(w *ourWorker) error {
		if t.Count > 0 && t.serial.Add(1)%int64(t.Count) == 0 {
			return locks[w.seat].Writer().Do(t.ctx, guard(t, w, t.Workers, t.Workers))
		}
		return locks[w.seat].Reader().Do(t.ctx, guard(t, w, 1, t.Workers))
	}, nil
}

func ourCounter(t *ourTrial) (ourOp, error) {
	counters := each(t, func(c *framework.Client) *counter.Counter[int64] { return counter.New(c, t.Path) })
	return func(w *ourWorker) error {
		_, err := counters[w.seat].Add(t.ctx, 1)
		return err
	}, nil
}

// ourTerm stands, leads and resigns.
func ourTerm(t *ourTrial) (ourOp, error) {
	return func(w *ourWorker) error {
		var overlap error // Run would stand again after an error.
		err := leader.New(w.client, t.Path, t.fresh()).Run(t.ctx, func(context.Context, framework.Fence) error {
			overlap = t.section(w, 1, 1)
			return nil
		})
		return errors.Join(err, overlap)
	}, nil
}

// ourFailover times from closing the leader's client until its successor leads.
func ourFailover(t *ourTrial) (ourOp, error) {
	return func(w *ourWorker) error {
		old, err := framework.Connect(t.ctx, t.Servers[0])
		if err != nil {
			return err
		}
		defer old.Close()
		leads, ended := make(chan struct{}, 1), make(chan error, 1)
		go func() {
			ended <- leader.New(old, t.Path, "old").Run(t.ctx, func(ctx context.Context, _ framework.Fence) error {
				leads <- struct{}{}
				<-ctx.Done()
				return nil
			})
		}()
		if err := receive(t.ctx, leads, 1); err != nil {
			return errors.Join(err, <-ended)
		}

		var closedAt atomic.Pointer[time.Time]
		var closer sync.WaitGroup
		defer closer.Wait()
		closer.Go(func() {
			err := until(t.ctx, func() (bool, error) {
				_, stat, err := old.Exists(t.ctx, t.Path)
				return stat.NumChildren == 2, err
			})
			if err != nil {
				t.cancel(err)
			}
			time.Sleep(settleTime)
			closedAt.Store(new(time.Now()))
			old.Close()
			if err := <-ended; err != nil && !errors.Is(err, framework.ErrClosed) {
				t.cancel(err)
			}
		})
		return leader.New(w.client, t.Path, "new").Run(t.ctx, func(context.Context, framework.Fence) error {
			if at := closedAt.Load(); at == nil {
				t.cancel(errors.New("two led at once"))
			} else {
				w.began = *at
				w.end()
			}
			return nil
		})
	}, nil
}

// ourBarrier times from lifting a barrier until Count waiters have passed.
func ourBarrier(t *ourTrial) (ourOp, error) {
	gates := each(t, func(c *framework.Client) *barrier.Barrier { return barrier.New(c, t.Path+"/gate") })
	return func(w *ourWorker) error {
		if err := gates[0].Set(t.ctx); err != nil {
			return err
		}
		passed := make(chan struct{}, t.Count)
		var all sync.WaitGroup
		defer all.Wait()
		for i := range t.Count {
			all.Go(func() {
				if err := gates[i%len(gates)].Wait(t.ctx); err != nil {
					t.cancel(err)
				}
				passed <- struct{}{}
			})
		}
		time.Sleep(settleTime)
		if len(passed) > 0 {
			t.cancel(errors.New("a waiter passed a barrier that was set"))
		}
		w.begin()
		all.Go(func() {
			if err := gates[0].Lift(t.ctx); err != nil {
				t.cancel(err)
			}
		})
		defer w.end()
		return receive(t.ctx, passed, t.Count)
	}, nil
}

func ourDouble(t *ourTrial) (ourOp, error) {
	var came, went atomic.Int64
	return func(w *ourWorker) error {
		came.Add(1)
		member, err := barrier.NewDouble(w.client, t.Path, t.Workers).Enter(t.ctx)
		if err := expect("members on entering", int(came.Load()), t.Workers, err); err != nil {
			return err
		}
		went.Add(1)
		err = member.Leave(t.ctx)
		return expect("members on leaving", int(went.Load()), t.Workers, err)
	}, nil
}
