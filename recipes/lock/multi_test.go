package lock_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

func TestMultisInAnyOrderExcludeAndDoNotDeadlock(t *testing.T) {
	t.Parallel()
	srv, ctx := zktest.NewServer(t), bounded(t)
	var (
		wg     sync.WaitGroup
		mu     sync.Mutex
		tokens = map[string]int64{}
		busy   = map[string]bool{}
	)
	for _, paths := range [][]string{{"/a", "/b"}, {"/b", "/a"}, {"/c", "/b"}, {"/a", "/c", "/a"}, {"/a"}} {
		m := lock.NewMulti(srv.Client(t), paths)
		mark := func(fence framework.Fence, held bool) {
			mu.Lock()
			defer mu.Unlock()
			for _, path := range paths[:min(len(paths), 2)] {
				assert.NotEqual(t, held, busy[path])
				if busy[path] = held; held {
					assert.Less(t, tokens[path], m.Part(fence, path).Token())
					tokens[path] = m.Part(fence, path).Token()
				}
			}
		}
		client := srv.Client(t)
		wg.Go(func() {
			for range 10 {
				assert.NoError(t, m.Do(ctx, func(ctx context.Context, fence framework.Fence) error {
					mark(fence, true)
					defer mark(fence, false)
					return client.Sync(ctx, "/")
				}))
			}
		})
	}
	wg.Wait()
}

func TestMultiKeepsNothingWhenItFails(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	acquire(t, lock.NewMutex(c, "/b"))
	_, err := lock.NewMulti(c, []string{"/b", "/a"}).TryAcquire(bounded(t))
	require.ErrorIs(t, err, lock.ErrBusy)
	_, err = lock.NewMulti(c, []string{"/a", "b"}).Acquire(bounded(t))
	require.ErrorIs(t, err, framework.ErrInvalidPath)
	_, err = lock.NewMulti(c, nil).Acquire(bounded(t))
	require.ErrorIs(t, err, framework.ErrInvalidArgument)
	assert.Empty(t, children(t, c, "/a"))
}

func TestMultiStartsAgainWhenAnEarlierLockIsLost(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, waiter := srv.Client(t), srv.Client(t)
	b := acquire(t, lock.NewMutex(c, "/b"))
	later := acquireLater(bounded(t), lock.NewMulti(waiter, []string{"/a", "/b"}))
	semAwait(t, c, "/b", 2)
	srv.Link(waiter).Expire()
	semAwait(t, c, "/a", 1)
	require.NoError(t, b.Release())
	hold := granted(t, later)
	_, err := waiter.Txn(t.Context(), hold.Fence().Check())
	require.NoError(t, err)

	require.NoError(t, c.Delete(t.Context(), "/b", framework.Recursive()))
	require.ErrorIs(t, awaitEnd(t, hold.Context()), framework.ErrHoldLost)
	require.ErrorIs(t, hold.Release(), framework.ErrHoldLost)
	semAwait(t, c, "/a", 0)
}

func TestMultiOfReadersWritersAndKeys(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	acquire(t, lock.NewMultiRW(c, []string{"/a", "/b"}, []string{"/b"}))
	_, err := lock.NewRWMutex(c, "/a").Reader().TryAcquire(bounded(t))
	require.NoError(t, err)
	_, err = lock.NewRWMutex(c, "/b").Reader().TryAcquire(bounded(t))
	require.ErrorIs(t, err, lock.ErrBusy)

	keyed := lock.NewKeyed(c, "/keys")
	m := keyed.Multi("x/y", "z", "x/y")
	hold := acquire(t, m)
	_, err = keyed.TryAcquire(bounded(t), "x/y")
	require.ErrorIs(t, err, lock.ErrBusy)
	assert.Positive(t, m.Part(hold.Fence(), "x/y").Token())
	_, err = c.Txn(t.Context(), m.Part(hold.Fence(), "other").Check())
	assert.ErrorIs(t, err, framework.ErrInvalidArgument)
}
