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

func TestReentryIsCountedByOwnerClientAndPath(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, owner, namesake := srv.Client(t), lock.NewOwner("job"), lock.NewOwner("job")
	r := lock.NewReentrant(c, lockPath)
	outer, err := r.Acquire(bounded(t), owner)
	require.NoError(t, err)
	sub, err := c.Sub("locks")
	require.NoError(t, err)
	inner, err := lock.NewReentrant(sub, "/a").TryAcquire(bounded(t), owner)
	require.NoError(t, err)
	assert.Equal(t, outer.Fence().Token(), inner.Fence().Token())
	assert.Len(t, children(t, c, lockPath), 1)

	_, err = r.TryAcquire(bounded(t), namesake)
	require.ErrorIs(t, err, lock.ErrBusy)
	_, err = lock.NewReentrant(srv.Client(t), lockPath).TryAcquire(bounded(t), owner)
	require.ErrorIs(t, err, lock.ErrBusy)
	require.ErrorIs(t, r.Release(namesake), lock.ErrNotOwner)

	require.NoError(t, outer.Release())
	require.NoError(t, outer.Release())
	_, err = c.Put(t.Context(), "/data", nil, inner.Fence())
	require.NoError(t, err)
	require.NoError(t, r.Release(owner))
	require.ErrorIs(t, context.Cause(inner.Context()), framework.ErrReleased)
	require.ErrorIs(t, r.Release(owner), lock.ErrNotOwner)
	awaitNodes(t, c, 0)
}

func TestOneOwnersGoroutinesShareTheFirstWait(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, owner := srv.Client(t), lock.NewOwner("job")
	rival := acquire(t, lock.NewMutex(srv.Client(t), lockPath))
	var inside, done sync.WaitGroup
	inside.Add(4)
	for range 4 {
		done.Go(func() {
			assert.NoError(t, lock.NewReentrant(c, lockPath).Do(bounded(t), owner, func(context.Context, framework.Fence) error {
				inside.Done()
				inside.Wait()
				return nil
			}))
		})
	}
	awaitNodes(t, c, 2)
	require.NoError(t, rival.Release())
	done.Wait()
	assert.Len(t, srv.Link(c).Requests(zktest.Frame.Creates), 1)
}

func TestLostHoldIsNotReentered(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, owner := srv.Client(t), lock.NewOwner("job")
	r := lock.NewReentrant(c, lockPath)
	err := r.Do(bounded(t), owner, func(ctx context.Context, _ framework.Fence) error {
		srv.Link(c).Expire()
		require.ErrorIs(t, awaitEnd(t, ctx), framework.ErrHoldLost)
		_, err := r.Acquire(bounded(t), owner)
		require.ErrorContains(t, err, "must first release")
		return nil
	})
	require.ErrorIs(t, err, framework.ErrHoldLost)
	_, err = r.Acquire(bounded(t), owner)
	assert.NoError(t, err)
}
