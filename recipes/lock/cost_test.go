package lock_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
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

func TestFreeMutexTakesOneRoundTripEachWay(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	_, err := c.Put(t.Context(), lockPath, nil)
	require.NoError(t, err)
	link := srv.Link(c)
	link.ResetFrames()

	// With the first reply held back, a second round trip could not begin.
	reply := link.HoldIncoming(zktest.Frame.Creates)
	later := acquireLater(bounded(t), lock.NewMutex(c, lockPath))
	eventually(t, "the listing is sent unanswered", func() bool { return len(link.Requests(zktest.Frame.Lists)) == 1 })
	reply.Release()
	require.NoError(t, granted(t, later).Release())

	// A hold that lasts watches its own node, but nothing waits for that.
	var ops []string
	for _, f := range link.Requests() {
		if !f.Watch {
			ops = append(ops, f.Op)
		}
	}
	assert.Equal(t, []string{"create2", "getChildren", "delete"}, ops)
}

func TestRoundTripsOnASlowLink(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const trip = 2 * time.Millisecond
		srv := zktest.NewServer(t, zktest.InMemory())
		a, b := srv.Client(t), srv.Client(t)
		srv.Link(a).Delay(trip)
		srv.Link(b).Delay(trip)
		trips := func(fn func()) float64 {
			start := time.Now()
			fn()
			return float64(time.Since(start)) / float64(trip)
		}
		var hold *framework.Hold
		take := func() { hold = acquire(t, lock.NewMutex(a, "/a")) }
		assert.InDelta(t, 2, trips(take), 0.01, "a new folder")
		assert.InDelta(t, 1, trips(func() { require.NoError(t, hold.Release()) }), 0.01, "release")
		assert.InDelta(t, 1, trips(take), 0.01, "a free lock")

		var line []<-chan outcome
		for _, c := range []*framework.Client{a, b, a, b} {
			line = append(line, acquireLater(t.Context(), lock.NewMutex(c, "/a")))
			time.Sleep(5 * trip)
		}
		for i, want := range []float64{0, 1, 1, 1} {
			old := hold
			go func() { assert.NoError(t, old.Release()) }()
			assert.InDelta(t, want, trips(func() { hold = granted(t, line[i]) }), 0.01, "hand-over %d", i)
		}
		time.Sleep(trip)
	})
}

// Each letter is a goroutine of that client, in the order of the line.
func TestABusyLineTakesOneRoundTripForEachChangeOfClient(t *testing.T) {
	t.Parallel()
	for _, order := range []string{
		strings.Repeat("abcd", 8), strings.Repeat("aabbccdd", 4), strings.Repeat("aaabbbcccddd", 4),
		"abbcadddbcaacbdbbbadccabdaacdbcc", "aabbccddeeffgghhiijjkkll",
	} {
		t.Run(order, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const trip, laps = 2 * time.Millisecond, 6
				srv := zktest.NewServer(t, zktest.InMemory())
				first := acquire(t, lock.NewMutex(srv.Client(t), lockPath))
				mutexes := map[rune]*lock.Mutex{}
				var goroutines sync.WaitGroup
				var mu sync.Mutex
				var holders []rune
				var last time.Time
				for _, client := range order {
					if mutexes[client] == nil {
						c := srv.Client(t)
						srv.Link(c).Delay(trip)
						mutexes[client] = lock.NewMutex(c, lockPath)
					}
					m := mutexes[client]
					goroutines.Go(func() {
						for range laps {
							assert.NoError(t, m.Do(t.Context(), func(context.Context, framework.Fence) error {
								time.Sleep(time.Microsecond)
								mu.Lock()
								defer mu.Unlock()
								holders, last = append(holders, client), time.Now()
								return nil
							}))
						}
					})
					time.Sleep(5 * trip)
				}
				start := time.Now()
				require.NoError(t, first.Release())
				goroutines.Wait()
				turns := len(slices.Compact(holders))
				assert.InDelta(t, turns, float64(last.Sub(start))/float64(trip), 1)
			})
		})
	}
}

func TestAWriterNotifiesOnlyTheNextTwoGroupsOfReaders(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const group = 3
		srv := zktest.NewServer(t, zktest.InMemory())
		writer := lock.NewRWMutex(srv.Client(t), lockPath).Writer()
		hold := acquire(t, writer)
		var readers []*zktest.Link
		for range 5 {
			for range group {
				c := srv.Client(t)
				readers = append(readers, srv.Link(c))
				acquireLater(t.Context(), lock.NewRWMutex(c, lockPath).Reader())
				synctest.Wait()
			}
			acquireLater(t.Context(), writer)
			synctest.Wait()
		}
		require.NoError(t, hold.Release())
		synctest.Wait()
		for i, link := range readers {
			assert.Equal(t, i < 2*group, len(link.Notifications()) > 0, "reader %d", i)
		}
	})
}

func TestWakeUpsOfOneRelease(t *testing.T) {
	t.Parallel()
	const waiters = 20
	// notified returns how many notifications each client gets, the holder first.
	notified := func(t *testing.T, kind string, watches func(waiter int) int) (counts []int) {
		srv := zktest.NewServer(t)
		clients := []*framework.Client{srv.Client(t)}
		hold := acquire(t, exclusiveLocks[kind](clients[0]))
		winner := make(chan struct{}, waiters)
		var waiting sync.WaitGroup
		ctx, cancel := context.WithCancel(bounded(t))
		for i := range waiters {
			c := srv.Client(t)
			clients = append(clients, c)
			waiting.Go(func() {
				if _, err := exclusiveLocks[kind](c).Acquire(ctx); err == nil {
					winner <- struct{}{}
				}
			})
			awaitWatches(t, srv.Link(c), watches(i))
		}
		require.NoError(t, hold.Release())
		<-winner
		for _, c := range clients {
			require.NoError(t, c.Sync(t.Context(), "/")) // Notifications come before this reply.
			counts = append(counts, len(srv.Link(c).Notifications()))
		}
		cancel()
		waiting.Wait()
		return counts
	}
	t.Run("mutex", func(t *testing.T) {
		t.Parallel()
		counts := notified(t, "mutex", func(waiter int) int { return min(2+waiter, 3) })
		assert.LessOrEqual(t, counts[0], 1)
		assert.Equal(t, append([]int{1, 1}, make([]int, waiters-2)...), counts[1:])
	})
	t.Run("herd", func(t *testing.T) {
		t.Parallel()
		for _, count := range notified(t, "herd", func(int) int { return 1 })[1:] {
			assert.Equal(t, 1, count)
		}
	})
}

func TestWaiterDoesNotPoll(t *testing.T) {
	t.Parallel()
	for name, open := range exclusiveLocks {
		synctest.Test(t, func(t *testing.T) {
			srv := zktest.NewServer(t, zktest.InMemory())
			c := srv.Client(t)
			hold := acquire(t, open(srv.Client(t)))
			next := acquireLater(t.Context(), open(c))
			time.Sleep(10 * time.Minute)
			assert.LessOrEqual(t, len(srv.Link(c).Requests()), 5, name)
			require.NoError(t, hold.Release())
			granted(t, next)
		})
	}
}

func TestFoldersOfManyKeysGoWithoutTheServersSweep(t *testing.T) {
	t.Parallel()
	keys := int64(50_000)
	if testing.Short() {
		keys = 2000
	}
	srv := zktest.NewServer(t, zktest.WithSweepInterval(time.Hour))
	c := srv.Client(t)
	srv.Link(c).StopRecording()
	keyed := lock.NewKeyed(c, "/orders")
	var (
		next atomic.Int64
		wg   sync.WaitGroup
	)
	for range 128 {
		wg.Go(func() {
			for key := next.Add(1); key <= keys; key = next.Add(1) {
				err := keyed.Do(t.Context(), strconv.FormatInt(key, 10), func(context.Context, framework.Fence) error { return nil })
				if !assert.NoError(t, err) {
					return
				}
			}
		})
	}
	wg.Wait()
	eventually(t, "every key's folder goes", func() bool {
		_, stat, err := c.Exists(t.Context(), "/orders")
		return err == nil && stat.NumChildren == 0
	})
}
