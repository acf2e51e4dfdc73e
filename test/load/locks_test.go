package load

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

func TestManyWaitersOnOneLock(t *testing.T) {
	waiters := scaled(1000)
	for _, clients := range []int{1, waiters / 4} {
		t.Run(fmt.Sprint(clients, " clients"), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			srv := zktest.NewServer(t)
			first := lock.NewMutex(connect(t, srv), "/lock")
			var mutexes []*lock.Mutex
			for range clients {
				mutexes = append(mutexes, lock.NewMutex(connect(t, srv), "/lock"))
			}
			m := newMeter(t)
			hold, err := first.Acquire(ctx)
			require.NoError(t, err)

			var inside, served, last atomic.Int64
			var wg sync.WaitGroup
			defer wg.Wait()
			for i := range waiters {
				wg.Go(func() {
					assert.NoError(t, mutexes[i%clients].Do(ctx, func(ctx context.Context, fence framework.Fence) error {
						assert.Equal(t, int64(1), inside.Add(1), "holders at once")
						defer inside.Add(-1)
						assert.Less(t, last.Swap(fence.Token()), fence.Token(), "served out of turn")
						served.Add(1)
						return nil
					}))
				})
			}
			eventually(t, patience, func() string {
				line, err := first.Contenders(ctx)
				require.NoError(t, err)
				return complain(len(line) <= waiters, fmt.Sprint("only ", len(line), " are in line"))
			})
			m.note("all waiting")
			require.Zero(t, served.Load())
			require.NoError(t, hold.Release())
			wg.Wait()
			m.note("all served")
			assert.Equal(t, int64(waiters), served.Load())

			awaitEmpty(t, srv)
			m.comesBack(srv, slack+int64(clients)*sampleRate)
		})
	}
}

func TestManyLocksHeldByOneClient(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// The client must remove the folders itself: a server sweeps only once a minute.
	srv := zktest.NewServer(t, zktest.WithSweepInterval(2*patience))
	c := srv.Client(t, framework.WithSessionTimeout(6*zktest.SessionTimeout))
	link := srv.Link(c)
	link.StopRecording()
	orders, rival := lock.NewKeyed(c, "/orders"), lock.NewKeyed(connect(t, srv), "/orders")
	m := newMeter(t)

	holds := make([]*framework.Hold, scaled(10_000))
	each(t, len(holds), func(i int) (err error) {
		holds[i], err = orders.Acquire(ctx, strconv.Itoa(i))
		return err
	})
	m.note("all held")

	link.Cut()
	require.NoError(t, c.Sync(ctx, "/"))
	each(t, len(holds), func(i int) error {
		_, err := rival.TryAcquire(ctx, strconv.Itoa(i))
		assert.ErrorIs(t, err, lock.ErrBusy)
		return holds[i].Fence().Err()
	})
	m.note("all kept through a cut")

	each(t, len(holds), func(i int) error { return holds[i].Release() })
	clear(holds)
	awaitEmpty(t, srv)
	m.comesBack(srv, slack)
}

// each calls do for 0 to n-1, many at a time, and stops the test if one fails.
func each(t *testing.T, n int, do func(i int) error) {
	t.Helper()
	var next atomic.Int64
	var wg sync.WaitGroup
	for range min(n, 64) {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !t.Failed(); i = int(next.Add(1)) - 1 {
				assert.NoError(t, do(i))
			}
		})
	}
	if wg.Wait(); t.Failed() {
		t.FailNow()
	}
}

func awaitEmpty(t *testing.T, srv *zktest.Server) {
	t.Helper()
	eventually(t, patience/3, func() string {
		left := srv.Paths()
		return complain(len(left) > 0, fmt.Sprint(len(left), " nodes are left, such as ", left[:min(len(left), 3)]))
	})
}
