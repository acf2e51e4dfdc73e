package leader_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/zktest"
)

func newLatch(t *testing.T, c *framework.Client, id string) *leader.Latch {
	latch := leader.NewLatch(c, path, id)
	t.Cleanup(func() { assert.NoError(t, latch.Close()) })
	return latch
}

func await(t *testing.T, latch *leader.Latch) framework.Fence {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	fence, err := latch.Await(ctx)
	require.NoError(t, err)
	return fence
}

func TestLatchLeadsResignsAndCloses(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	a := newLatch(t, c, "a")
	fence := await(t, a)
	b := newLatch(t, srv.Client(t), "b")
	awaitLine(t, c, "a", "b")
	assert.True(t, a.IsLeader())
	assert.False(t, b.IsLeader())

	a.Resign()
	assert.False(t, a.IsLeader())
	a.Resign()
	_, err := c.Put(t.Context(), "/stale", nil, fence)
	assert.ErrorIs(t, err, framework.ErrHoldLost)
	await(t, b)
	awaitLine(t, c, "b", "a")

	require.NoError(t, b.Close())
	assert.False(t, b.IsLeader())
	_, err = b.Await(t.Context())
	assert.ErrorIs(t, err, leader.ErrClosed)
	await(t, a)
	assert.NoError(t, a.Err())
}

func TestLatchResignsWhenItsClientShutsDown(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	a := newLatch(t, c, "a")
	await(t, a)
	b := newLatch(t, srv.Client(t), "b")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, c.Shutdown(ctx))
	assert.False(t, a.IsLeader())
	_, err := a.Await(ctx)
	assert.ErrorIs(t, err, framework.ErrClosed)
	await(t, b)
}

func TestBlackholedLatchStopsLeadingFirstAndStandsAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		a := newLatch(t, c, "a")
		await(t, a)
		b := newLatch(t, srv.Client(t), "b")
		srv.Link(c).Partition()
		await(t, b)
		assert.False(t, a.IsLeader())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := a.Await(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		srv.Link(c).Heal()
		require.NoError(t, b.Close())
		await(t, a)
	})
}

func TestLatchReportsABadPath(t *testing.T) {
	t.Parallel()
	latch := leader.NewLatch(zktest.NewServer(t).Client(t), "no/slash", "a")
	assert.ErrorIs(t, latch.Err(), framework.ErrInvalidPath)
	_, err := latch.Await(t.Context())
	assert.ErrorIs(t, err, framework.ErrInvalidPath)
	assert.ErrorIs(t, latch.Close(), framework.ErrInvalidPath)
}
