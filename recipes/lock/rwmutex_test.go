package lock_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

// stillWaiting shows that a waiter has heard all that the server had to say, and stays put.
func stillWaiting(t *testing.T, c *framework.Client, waiter <-chan outcome) {
	t.Helper()
	for range 5 {
		require.NoError(t, c.Sync(t.Context(), "/"))
	}
	require.Empty(t, waiter)
}

func TestOnlyEarlierContendersBlock(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, other := srv.Client(t), srv.Client(t)
	rw := lock.NewRWMutex(other, lockPath)
	first := acquire(t, lock.NewRWMutex(c, lockPath).Writer())
	var line []<-chan outcome
	for i, side := range []*lock.Side{rw.Reader(), rw.Reader(), rw.Writer(), rw.Reader()} {
		line = append(line, acquireLater(bounded(t), side))
		awaitNodes(t, c, i+2)
	}
	require.NoError(t, first.Release())
	readers := []*framework.Hold{granted(t, line[0]), granted(t, line[1])}

	contenders, err := rw.Contenders(t.Context())
	require.NoError(t, err)
	var holding []bool
	for _, contender := range contenders {
		holding = append(holding, contender.Holds)
	}
	assert.Equal(t, []bool{true, true, false, false}, holding)

	require.NoError(t, readers[1].Release())
	stillWaiting(t, other, line[2])
	require.NoError(t, readers[0].Release())
	writer := granted(t, line[2])
	stillWaiting(t, other, line[3])
	require.NoError(t, writer.Release())
	granted(t, line[3])
}

func TestQueuedWriterWaitsForADowngradedReader(t *testing.T) {
	t.Parallel()
	for _, sameSession := range []bool{true, false} {
		srv := zktest.NewServer(t)
		c := srv.Client(t)
		other := c
		if !sameSession {
			other = srv.Client(t)
		}
		rw := lock.NewRWMutex(c, lockPath)
		write := acquire(t, rw.Writer())
		next := acquireLater(bounded(t), lock.NewRWMutex(other, lockPath).Writer())
		awaitWatches(t, srv.Link(other), 2)

		read, err := rw.Downgrade(bounded(t), write.Fence())
		require.NoError(t, err)
		require.NoError(t, write.Release())
		stillWaiting(t, other, next)
		_, err = rw.Downgrade(bounded(t), write.Fence())
		require.ErrorIs(t, err, framework.ErrHoldLost)
		_, err = rw.Downgrade(bounded(t), read.Fence())
		require.ErrorIs(t, err, framework.ErrInvalidArgument)

		require.NoError(t, read.Release())
		granted(t, next)
	}
}

func TestReadersAndWritersNeverMeet(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	var (
		readers, writers atomic.Int32
		wg               sync.WaitGroup
	)
	read := func(context.Context, framework.Fence) error {
		readers.Add(1)
		defer readers.Add(-1)
		runtime.Gosched()
		assert.Zero(t, writers.Load())
		return nil
	}
	ctx := bounded(t)
	for range 3 {
		rw := lock.NewRWMutex(srv.Client(t), lockPath)
		for g := range 4 {
			wg.Go(func() {
				for round := range 15 {
					if (g+round)%3 == 0 {
						assert.NoError(t, rw.Reader().Do(ctx, read))
						continue
					}
					var downgraded *framework.Hold
					assert.NoError(t, rw.Writer().Do(ctx, func(ctx context.Context, fence framework.Fence) (err error) {
						assert.EqualValues(t, 1, writers.Add(1))
						defer writers.Add(-1)
						assert.Zero(t, readers.Load())
						if round%2 == 0 {
							downgraded, err = rw.Downgrade(ctx, fence)
						}
						return err
					}))
					if downgraded != nil {
						assert.NoError(t, downgraded.Do(ctx, read))
					}
				}
			})
		}
	}
	wg.Wait()
	awaitNodes(t, srv.Client(t), 0)
}
