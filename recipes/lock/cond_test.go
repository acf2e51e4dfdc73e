package lock_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

const condPath = "/conds/a"

func condOf(c *framework.Client) *lock.Cond {
	return lock.NewCond(lock.NewMutex(c, lockPath), condPath)
}

// condWait returns once a new waiter has released the mutex.
func condWait(ctx context.Context, t *testing.T, c *framework.Client) <-chan outcome {
	hold, result := acquire(t, lock.NewMutex(c, lockPath)), make(chan outcome, 1)
	go func() {
		next, err := condOf(c).Wait(ctx, hold)
		result <- outcome{next, err}
	}()
	<-hold.Context().Done()
	return result
}

func condWakes(t *testing.T, waiter <-chan outcome) {
	t.Helper()
	semSettle()
	require.Len(t, waiter, 1, "the waiter must have woken")
	require.NoError(t, granted(t, waiter).Release())
}

func condSleeps(t *testing.T, waiter <-chan outcome) {
	t.Helper()
	semSettle()
	require.Empty(t, waiter, "the waiter must sleep on")
}

func TestCondWakesAsManyAsAreSignalled(t *testing.T) {
	semBubble(t, func(t *testing.T, srv *zktest.Server) {
		c, ctx := srv.Client(t), t.Context()
		cond := condOf(c)
		require.NoError(t, cond.Signal(ctx), "nobody waits")
		var waiters []<-chan outcome
		for range 5 {
			waiters = append(waiters, condWait(ctx, t, srv.Client(t)))
		}
		condSleeps(t, waiters[0])
		require.NoError(t, cond.Signal(ctx))
		require.NoError(t, cond.Signal(ctx))
		condWakes(t, waiters[0])
		condWakes(t, waiters[1])
		condSleeps(t, waiters[2])

		require.NoError(t, cond.Broadcast(ctx))
		for _, waiter := range waiters[2:] {
			condWakes(t, waiter)
		}
		late := condWait(ctx, t, c)
		condSleeps(t, late)
		require.NoError(t, cond.Signal(ctx))
		condWakes(t, late)
		eventually(t, "nothing is left", func() bool { return len(srv.Paths())+srv.WatchCount() == 0 })
	})
}

func TestCondSignalOutlivesItsWaiter(t *testing.T) {
	t.Parallel()
	for _, fate := range []string{"cancelled", "closed", "dies holding"} {
		t.Run(fate, func(t *testing.T) {
			semBubble(t, func(t *testing.T, srv *zktest.Server) {
				c, doomed := srv.Client(t), srv.Client(t)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				first, second, third := condWait(ctx, t, doomed), condWait(t.Context(), t, c), condWait(t.Context(), t, c)
				hold := acquire(t, lock.NewMutex(c, lockPath))
				require.NoError(t, condOf(c).Signal(t.Context()))
				awaitNodes(t, c, 2)
				switch fate {
				case "cancelled":
					cancel()
					require.ErrorIs(t, (<-first).err, context.Canceled)
				case "closed":
					require.NoError(t, doomed.Close())
					require.ErrorIs(t, (<-first).err, framework.ErrClosed)
				}
				require.NoError(t, hold.Release())
				if fate == "dies holding" {
					granted(t, first)
					srv.Link(doomed).Expire()
				}
				condWakes(t, second)
				condSleeps(t, third)
			})
		})
	}
}

func TestCondWaiterThatMayHaveMissedASignalWakes(t *testing.T) {
	semBubble(t, func(t *testing.T, srv *zktest.Server) {
		c, other := srv.Client(t), srv.Client(t)
		waiter := condWait(t.Context(), t, other)
		srv.Link(other).Cut()
		condSleeps(t, waiter)
		srv.Link(other).Expire()
		require.NoError(t, granted(t, waiter).Release())

		waiter = condWait(t.Context(), t, other)
		require.NoError(t, c.Delete(t.Context(), condPath, framework.Recursive()))
		condWakes(t, waiter)

		waiter = condWait(t.Context(), t, other)
		require.NoError(t, other.Shutdown(t.Context()))
		require.ErrorIs(t, (<-waiter).err, framework.ErrClosed)
	})
}

func TestCondPassesOnTheSignalOfFailedWork(t *testing.T) {
	semBubble(t, func(t *testing.T, srv *zktest.Server) {
		c, failure, result := srv.Client(t), errors.New("failed"), make(chan error)
		var ready atomic.Bool
		go func() {
			result <- condOf(c).When(t.Context(),
				func(context.Context) (bool, error) { return ready.Load(), nil },
				func(context.Context, framework.Fence) error { return failure })
		}()
		semSettle()
		second := condWait(t.Context(), t, c)
		ready.Store(true)
		require.NoError(t, condOf(c).Signal(t.Context()))
		require.ErrorIs(t, <-result, failure)
		condWakes(t, second)
	})
}

func TestCondHandsOverEveryItemUnderLostReplies(t *testing.T) {
	t.Parallel()
	srv, ctx := zktest.NewServer(t), bounded(t)
	const consumers, each = 4, 6
	flaky := func() *framework.Client {
		c := srv.Client(t)
		var writes atomic.Int32
		srv.Link(c).OnFrame(func(f zktest.Frame) zktest.Action {
			if f.Kind == zktest.Request && f.Writes() && zktest.Under(condPath)(f) && writes.Add(1)%5 == 0 {
				return zktest.LoseReply
			}
			return zktest.Pass
		})
		return c
	}
	var stock atomic.Int32
	var wg sync.WaitGroup
	for range consumers {
		cond := condOf(flaky())
		wg.Go(func() {
			for range each {
				assert.NoError(t, cond.When(ctx,
					func(context.Context) (bool, error) { return stock.Load() > 0, nil },
					func(context.Context, framework.Fence) error {
						assert.GreaterOrEqual(t, stock.Add(-1), int32(0))
						return nil
					}))
			}
		})
	}
	c := flaky()
	for range consumers * each {
		require.NoError(t, lock.NewMutex(c, lockPath).Do(ctx, func(ctx context.Context, _ framework.Fence) error {
			stock.Add(1)
			return condOf(c).Signal(ctx)
		}))
		eventually(t, "the item is taken", func() bool { return stock.Load() == 0 })
	}
	wg.Wait()
	semAwait(t, c, condPath, 0)
}

func TestCondRefusesBadPathsAndForeignData(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	m := lock.NewMutex(c, lockPath)
	for _, path := range []string{lockPath, lockPath + "/cond"} {
		_, err := lock.NewCond(m, path).Wait(bounded(t), acquire(t, m))
		require.ErrorIs(t, err, framework.ErrInvalidArgument)
	}
	require.NoError(t, lock.NewCond(m, lockPath+"-cond").Signal(t.Context()))

	_, err := c.Put(t.Context(), condPath, []byte(`{"port":80}`))
	require.NoError(t, err)
	_, err = condOf(c).Wait(bounded(t), acquire(t, m))
	require.ErrorContains(t, err, "not a condition's")
	require.ErrorContains(t, condOf(c).Signal(t.Context()), "not a condition's")
	awaitNodes(t, c, 0)
	semAwait(t, c, condPath, 0)
}

func TestCondLeaseAndSemaphoreAreTraced(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	c := zktest.NewServer(t).Client(t, framework.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	acquire(t, lock.NewSemaphore(c, semPath, 1))
	for _, span := range spans.Ended() {
		assert.Equal(t, span.Name() != "lock.acquire", span.Parent().IsValid(), span.Name())
	}
	waiter := condWait(bounded(t), t, c)
	require.NoError(t, condOf(c).Broadcast(t.Context()))
	granted(t, waiter)
	_, err := leaseOf(c, "a").Take(t.Context())
	require.NoError(t, err)
	var names []string
	for _, span := range spans.Ended() {
		names = append(names, span.Name())
	}
	assert.Subset(t, names, []string{"lock.acquire", "cond.wait", "cond.broadcast", "lease.take"})
}
