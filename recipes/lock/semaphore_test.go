package lock_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

const (
	semPath   = "/pools/a"
	semGate   = semPath + "/locks"
	semLeases = semPath + "/leases"
	semLimit  = "/limit"
)

func semAwait(t *testing.T, c *framework.Client, folder string, n int) {
	t.Helper()
	eventually(t, "the number of nodes in "+folder, func() bool { return len(children(t, c, folder)) == n })
}

func semSetLimit(t *testing.T, c *framework.Client, n uint32) {
	t.Helper()
	_, err := c.Put(t.Context(), semLimit, binary.BigEndian.AppendUint32(nil, n))
	require.NoError(t, err)
}

// semBubble runs test on fake time, where synctest.Wait shows that a waiter stays put.
func semBubble(t *testing.T, test func(t *testing.T, srv *zktest.Server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, zktest.NewServer(t, zktest.InMemory())) })
}

func semSettle() {
	time.Sleep(100 * time.Millisecond)
	synctest.Wait()
}

func TestSemaphoreHoldersNeverOutnumberLeases(t *testing.T) {
	t.Parallel()
	for _, n := range []int{1, 3} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			srv, ctx := zktest.NewServer(t), bounded(t)
			var held, lastToken atomic.Int64
			var wg sync.WaitGroup
			for range 4 {
				sem := lock.NewSemaphore(srv.Client(t), semPath, n)
				for g := range 6 {
					count := 1 + g%n
					use := func(_ context.Context, fence framework.Fence) error {
						assert.LessOrEqual(t, held.Add(int64(count)), int64(n))
						if n == 1 {
							assert.Less(t, lastToken.Swap(fence.Token()), fence.Token())
						}
						time.Sleep(time.Millisecond)
						held.Add(-int64(count))
						return nil
					}
					wg.Go(func() {
						for range 4 {
							if err := sem.Leases(count).Do(ctx, use, lock.MaxWait(0)); err != nil {
								assert.ErrorIs(t, err, lock.ErrBusy)
							}
							assert.NoError(t, sem.Leases(count).Do(ctx, use))
						}
					})
				}
			}
			wg.Wait()
			eventually(t, "no watch is left", func() bool { return srv.WatchCount() == 0 })
			eventually(t, "no node is left", func() bool { return len(srv.Paths()) == 0 })
		})
	}
}

func TestSemaphoreSimultaneousTriesFillItExactly(t *testing.T) {
	t.Parallel()
	srv, ctx := zktest.NewServer(t), bounded(t)
	var clients []*framework.Client
	for range 8 {
		clients = append(clients, srv.Client(t))
	}
	for n := 1; n <= 3; n++ {
		var won atomic.Int32
		var wg sync.WaitGroup
		for _, c := range clients {
			wg.Go(func() {
				if _, err := lock.NewSemaphore(c, fmt.Sprint(semPath, n), n).TryAcquire(ctx); err == nil {
					won.Add(1)
				} else {
					assert.ErrorIs(t, err, lock.ErrBusy)
				}
			})
		}
		wg.Wait()
		assert.EqualValues(t, n, won.Load())
	}
}

func TestSemaphoreTryIgnoresTheGateAndWritesNothingWhenFull(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	acquire(t, lock.NewMutex(srv.Client(t), semGate))
	sem := lock.NewSemaphore(c, semPath, 1)
	_, err := sem.TryAcquire(bounded(t))
	require.NoError(t, err)

	srv.Link(c).ResetFrames()
	_, err = sem.TryAcquire(bounded(t))
	require.ErrorIs(t, err, lock.ErrBusy)
	assert.Empty(t, srv.Link(c).Requests(zktest.Frame.Creates))
}

func TestSemaphoreTurnServesThoseWhoWereThere(t *testing.T) {
	semBubble(t, func(t *testing.T, srv *zktest.Server) {
		a, b := srv.Client(t), srv.Client(t)
		semA, semB := lock.NewSemaphore(a, semPath, 1), lock.NewSemaphore(b, semPath, 1)
		gate := acquire(t, lock.NewMutex(srv.Client(t), semGate))
		order, finish := make(chan string, 5), make(chan struct{})
		arrive := func(sem *lock.Semaphore, name string) {
			go func() {
				assert.NoError(t, sem.Do(t.Context(), func(context.Context, framework.Fence) error {
					order <- name
					<-finish
					return nil
				}))
			}()
			semSettle()
		}
		arrive(semA, "a")
		arrive(semB, "b")
		arrive(semA, "a")
		arrive(semA, "a")
		assert.Len(t, children(t, a, semGate), 3, "one place for each client")
		require.NoError(t, gate.Release())
		semSettle()
		arrive(semA, "late")
		close(finish)
		semSettle()
		assert.Equal(t, []string{"a", "a", "a", "b", "late"}, []string{<-order, <-order, <-order, <-order, <-order})
	})
}

func TestSemaphoreCancelledWaiterDoesNotEndItsTurn(t *testing.T) {
	semBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		sem := lock.NewSemaphore(c, semPath, 1)
		gate := acquire(t, lock.NewMutex(srv.Client(t), semGate))
		ctx, cancel := context.WithCancel(t.Context())
		first := acquireLater(ctx, sem)
		semSettle()
		second := acquireLater(bounded(t), sem)
		semSettle()
		cancel()
		require.ErrorIs(t, (<-first).err, context.Canceled)
		require.NoError(t, gate.Release())
		granted(t, second)

		_, err := sem.Acquire(t.Context(), lock.MaxWait(time.Second))
		require.ErrorIs(t, err, lock.ErrBusy)
		semAwait(t, c, semGate, 0)
		semAwait(t, c, semLeases, 1)
	})
}

func TestSemaphoreSeveralLeasesAreAllOrNone(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	sem := lock.NewSemaphore(c, semPath, 3)
	two := acquire(t, sem.Leases(2), lock.WithData([]byte("first")))
	later := acquireLater(bounded(t), lock.NewSemaphore(srv.Client(t), semPath, 3).Leases(2))
	semAwait(t, c, semLeases, 4)

	all, err := sem.Contenders(t.Context())
	require.NoError(t, err)
	require.Len(t, all, 4)
	assert.Equal(t, []bool{true, true, false, false}, []bool{all[0].Holds, all[1].Holds, all[2].Holds, all[3].Holds})
	assert.Equal(t, "first", string(all[1].Data))
	assert.Regexp(t, `^_c_[0-9a-f-]{36}-lease-\d{10}$`, all[0].Node)
	_, err = sem.TryAcquire(t.Context())
	require.ErrorIs(t, err, lock.ErrBusy, "a small call must not overtake a large one")

	require.NoError(t, two.Release())
	granted(t, later)
}

func TestSemaphoreFollowsItsLimit(t *testing.T) {
	semBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		sem := lock.NewAdjustableSemaphore(c, semPath, semLimit, 1)
		first := acquire(t, sem)
		later := acquireLater(bounded(t), sem)
		semSettle()
		require.Empty(t, later)
		semSetLimit(t, c, 2)
		second := granted(t, later)

		later = acquireLater(bounded(t), sem)
		semSettle()
		semSetLimit(t, c, 0)
		require.NoError(t, first.Release())
		require.NoError(t, second.Release())
		semSettle()
		require.Empty(t, later, "the limit is zero")
		require.NoError(t, c.Delete(t.Context(), semLimit))
		granted(t, later)

		semSetLimit(t, c, 2)
		later = acquireLater(bounded(t), sem.Leases(2))
		semSettle()
		semSetLimit(t, c, 1)
		require.ErrorIs(t, (<-later).err, lock.ErrOverLimit)

		_, err := c.Put(t.Context(), semLimit, make([]byte, 8))
		require.NoError(t, err)
		_, err = sem.Acquire(t.Context())
		require.ErrorContains(t, err, "has 8 bytes")
	})
}

func TestSemaphoreRefusesBadArguments(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	for want, sems := range map[error][]*lock.Semaphore{
		framework.ErrInvalidArgument: {
			lock.NewSemaphore(c, semPath, 0), lock.NewSemaphore(c, semPath, 2).Leases(0),
			lock.NewSemaphore(c, semPath, 2, lock.BesideKazoo()), lock.NewAdjustableSemaphore(c, semPath, semLimit, -1),
		},
		framework.ErrInvalidPath: {lock.NewSemaphore(c, "pool", 1), lock.NewAdjustableSemaphore(c, semPath, "", 1)},
		lock.ErrOverLimit:        {lock.NewSemaphore(c, semPath, 2).Leases(3)},
	} {
		for _, sem := range sems {
			_, err := sem.Acquire(bounded(t))
			assert.ErrorIs(t, err, want)
		}
	}
}

func TestSemaphoreCapacitySurvivesAFaultAtEachStep(t *testing.T) {
	t.Parallel()
	for name, action := range map[string]zktest.Action{"drop": zktest.Drop, "lose": zktest.LoseReply} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			srv := zktest.NewServer(t)
			c, other := srv.Client(t), srv.Client(t)
			for step := int32(1); ; step++ {
				path := fmt.Sprint("/pool", step)
				var seen atomic.Int32
				remove := srv.Link(c).OnFrame(func(f zktest.Frame) zktest.Action {
					if f.Kind == zktest.Request && zktest.Under(path)(f) && seen.Add(1) == step {
						return action
					}
					return zktest.Pass
				})
				require.NoError(t, lock.NewSemaphore(c, path, 2).Leases(2).Do(bounded(t), func(ctx context.Context, fence framework.Fence) error {
					_, err := c.Txn(ctx, fence.Check())
					return err
				}), "step %d", step)
				require.NoError(t, acquire(t, lock.NewSemaphore(other, path, 2).Leases(2)).Release(), "step %d", step)
				if remove(); seen.Load() < step {
					require.Greater(t, step, int32(6))
					return
				}
			}
		})
	}
}

func TestSemaphoreWaiterOutlivesItsSessionAndItsNodes(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, waiter := srv.Client(t), srv.Client(t)
	sem := lock.NewSemaphore(c, semPath, 1)
	_, err := c.Create(t.Context(), semLeases+"/notes", nil, framework.Parents())
	require.NoError(t, err)
	hold := acquire(t, sem)
	later := acquireLater(bounded(t), lock.NewSemaphore(waiter, semPath, 1))
	var node string
	awaitNewLease := func() {
		eventually(t, "a new lease", func() bool {
			all, err := sem.Contenders(t.Context())
			if err != nil || len(all) != 2 || all[1].Node == node {
				return false
			}
			node = all[1].Node
			return true
		})
	}
	awaitNewLease()
	require.NoError(t, c.Delete(t.Context(), semLeases+"/"+node))
	awaitNewLease()
	srv.Link(waiter).Expire()
	awaitNewLease()
	require.Empty(t, later)
	require.NoError(t, hold.Release())
	hold = granted(t, later)

	require.NoError(t, c.Delete(t.Context(), semLeases, framework.Recursive()))
	assert.ErrorIs(t, awaitEnd(t, hold.Context()), framework.ErrHoldLost)
}

func TestSemaphoreRefusesAnExhaustedFolder(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t, zktest.Embedded())
	c := srv.Client(t)
	sem := lock.NewSemaphore(c, semPath, 5)
	acquire(t, sem)
	require.NoError(t, srv.SetCounters(semLeases, math.MaxInt32-1, 0))
	_, err := sem.Leases(2).Acquire(bounded(t))
	require.ErrorIs(t, err, lock.ErrExhausted)
	semAwait(t, c, semLeases, 1)
}

func TestSemaphoreFoldersGoWithoutTheServersSweep(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t, zktest.WithSweepInterval(time.Hour))
	c := srv.Client(t)
	srv.Link(c).StopRecording()
	var wg sync.WaitGroup
	for g := range 100 { // Two at a time for each of 5,000 paths.
		wg.Go(func() {
			for i := range 100 {
				sem := lock.NewSemaphore(c, fmt.Sprintf("/pools/%d-%d", g/2, i), 2)
				assert.NoError(t, sem.Do(t.Context(), func(context.Context, framework.Fence) error { return nil }))
			}
		})
	}
	wg.Wait()
	eventually(t, "no folder is left", func() bool {
		found, _, err := c.Exists(t.Context(), "/pools")
		return err == nil && !found
	})
}

func TestSemaphoreCostsTwoRoundTripsWhenFree(t *testing.T) {
	semBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		sem := lock.NewSemaphore(c, semPath, 2)
		acquire(t, sem)
		const roundTrip = 2 * time.Millisecond
		require.NoError(t, acquire(t, sem).Release())
		srv.Link(c).Delay(roundTrip)
		began := time.Now()
		acquire(t, sem)
		assert.Equal(t, 2*roundTrip, time.Since(began))
	})
}

func BenchmarkSemaphore(b *testing.B) {
	for _, shape := range [][2]int{{1, 1}, {16, 1}, {4, 16}} {
		b.Run(fmt.Sprintf("%dx%d", shape[0], shape[1]), func(b *testing.B) {
			srv := zktest.NewServer(b)
			var sems []*lock.Semaphore
			for range shape[0] {
				c := srv.Client(b)
				srv.Link(c).StopRecording()
				srv.Link(c).Delay(2 * time.Millisecond)
				sems = append(sems, lock.NewSemaphore(c, semPath, 8))
			}
			var started atomic.Int64
			var wg sync.WaitGroup
			b.ResetTimer()
			for g := range shape[0] * shape[1] {
				wg.Go(func() {
					for started.Add(1) <= int64(b.N) {
						assert.NoError(b, sems[g%len(sems)].Do(b.Context(), func(context.Context, framework.Fence) error { return nil }))
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "holds/s")
		})
	}
}
