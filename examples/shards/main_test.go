package main

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFinishesWithNoSetUp(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var calls atomic.Int32
	j := job{"/job", 3, 6, 3, func(ctx context.Context, phase int, shard string) ([]byte, error) {
		calls.Add(1)
		return process(ctx, phase, shard)
	}}
	require.NoError(t, run(ctx, "", 3, j))
	assert.GreaterOrEqual(t, calls.Load(), int32(18))
	assert.ErrorContains(t, run(ctx, "", 4, j), "-team")
}

func TestPhasesStayInOrderThroughAStopAndAnExpiry(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, link := srv.Client(t), srv.NewLink()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	results := func(phase int) []string {
		names, _, err := c.Children(ctx, "/job"+phasePath(phase))
		assert.NoError(t, err)
		return names
	}
	doomed, signal := context.WithCancel(ctx)
	defer signal()
	var expire sync.Once
	j := job{"/job", 3, 6, 4, func(_ context.Context, phase int, _ string) ([]byte, error) {
		switch phase {
		case 1:
			return nil, nil
		case 2:
			signal()
		case 3:
			expire.Do(link.Expire)
		}
		assert.Len(t, results(phase-1), 6)
		return nil, nil
	}}
	var team sync.WaitGroup
	team.Go(func() { assert.NoError(t, run(ctx, link.Addr(), 2, j)) })
	assert.ErrorIs(t, run(doomed, srv.Addr(), 1, j), context.Canceled)
	assert.NoError(t, run(ctx, srv.Addr(), 1, j))
	team.Wait()
	assert.Len(t, results(4), 6)

	j.process = nil // A finished job needs neither work nor a team.
	assert.NoError(t, run(ctx, srv.Addr(), 1, j))
}
