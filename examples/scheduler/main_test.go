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

func TestRunsWithNoSetUp(t *testing.T) {
	t.Parallel()
	ctx, signal := context.WithTimeout(t.Context(), time.Minute)
	defer signal()
	runs := 0
	require.NoError(t, run(ctx, "", schedule{"a", time.Millisecond, func(ctx context.Context, due time.Time) error {
		if runs++; runs == 3 {
			signal()
		}
		return report(ctx, due)
	}}))
	assert.Equal(t, 3, runs)
	assert.ErrorContains(t, run(t.Context(), "", schedule{}), "-every")
}

func TestEachPeriodRunsOnceAcrossHandOvers(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	_, err := srv.Client(t).Put(t.Context(), lastRunPath, []byte("garbage"))
	require.NoError(t, err)
	var (
		instances sync.WaitGroup
		runs      atomic.Int32
		last      atomic.Int64
	)
	for _, id := range []string{"a", "b", "c", "d"} {
		ctx, signal := context.WithTimeout(t.Context(), time.Minute)
		defer signal()
		instances.Go(func() {
			assert.NoError(t, run(ctx, srv.Addr(), schedule{id, 300 * time.Millisecond, func(_ context.Context, due time.Time) error {
				assert.Less(t, last.Swap(due.UnixNano()), due.UnixNano())
				runs.Add(1)
				signal() // The next instance takes over within the same period.
				return nil
			}}))
		})
	}
	instances.Wait()
	assert.EqualValues(t, 4, runs.Load())
}
