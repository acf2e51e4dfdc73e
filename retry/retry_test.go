package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/retry"
)

const ms = time.Millisecond

// pauses sleeps through a policy on fake time, for at most 1000 retries.
func pauses(t *testing.T, p retry.Policy) (all []time.Duration) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		b := p.NewBackOff()
		for d := b.NextBackOff(); d != backoff.Stop && len(all) < 1000; d = b.NextBackOff() {
			all = append(all, d)
			time.Sleep(d)
		}
	})
	return all
}

func TestPoliciesGiveUpWhenTheySay(t *testing.T) {
	for name, tc := range map[string]struct {
		policy  retry.Policy
		retries int
	}{
		"default":        {retry.Default(), 25},
		"exponential":    {retry.Exponential(ms, time.Second, 3), 3},
		"no retries":     {retry.Exponential(ms, time.Second, 0), 0},
		"n times":        {retry.NTimes(4, ms), 4},
		"negative count": {retry.NTimes(-1, ms), 0},
		"until elapsed":  {retry.UntilElapsed(time.Second, 300*ms), 3},
		"no time":        {retry.UntilElapsed(0, ms), 0},
		"forever":        {retry.Forever(time.Second, time.Hour), 1000},
		"never":          {retry.Never(), 0},
	} {
		assert.Len(t, pauses(t, tc.policy), tc.retries, name)
		assert.Len(t, pauses(t, tc.policy), tc.retries, "%s, used again", name)
	}
}

func TestPausesDoubleWithJitterAndNeverPassTheCap(t *testing.T) {
	ceiling, distinct := 50*ms, map[time.Duration]bool{}
	for _, d := range pauses(t, retry.Forever(ceiling, 2*time.Second)) {
		require.LessOrEqual(t, d, ceiling)
		require.GreaterOrEqual(t, d, ceiling/2)
		ceiling, distinct[d] = min(2*ceiling, 2*time.Second), true
	}
	assert.Greater(t, len(distinct), 900)
}

func TestNoPolicySpins(t *testing.T) {
	for _, p := range []retry.Policy{
		retry.Forever(0, 0), retry.Forever(-1, math.MaxInt64), retry.NTimes(100, -1), retry.UntilElapsed(time.Hour, 0),
	} {
		b := p.NewBackOff()
		for range 100 {
			require.GreaterOrEqual(t, b.NextBackOff(), ms)
		}
	}
}

func TestPermanentSurvivesWrapping(t *testing.T) {
	cause := errors.New("bad job")
	err := fmt.Errorf("run: %w", retry.Permanent(cause))
	assert.True(t, retry.IsPermanent(err))
	assert.False(t, retry.IsPermanent(cause))
	require.ErrorIs(t, err, cause)
	assert.NoError(t, retry.Permanent(nil))
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		require.NoError(t, retry.Sleep(ctx, time.Second))
		require.ErrorIs(t, retry.Sleep(ctx, time.Hour), context.DeadlineExceeded)
		require.ErrorIs(t, retry.Sleep(ctx, 0), context.DeadlineExceeded)
		assert.Equal(t, 3*time.Second, time.Since(began))
	})
}

func ExampleNTimes() {
	pauses := retry.NTimes(2, time.Second).NewBackOff()
	for d := pauses.NextBackOff(); d != backoff.Stop; d = pauses.NextBackOff() {
		fmt.Println("retry after", d)
	}
	// Output:
	// retry after 1s
	// retry after 1s
}
