package leader_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/zktest"
)

const path = "/app/election"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func inBubble(t *testing.T, test func(*testing.T, *zktest.Server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, zktest.NewServer(t, zktest.InMemory())) })
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		require.FailNow(t, "nothing came")
	}
	return value
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 10*time.Millisecond)
}

// A runner is a candidate that leads for as long as it may.
type runner struct {
	*leader.Election
	terms    chan term
	result   chan error
	withdraw context.CancelFunc
}

type term struct {
	ctx   context.Context
	fence framework.Fence
}

func stand(t *testing.T, c *framework.Client, id string) *runner {
	r := &runner{Election: leader.New(c, path, id), terms: make(chan term, 100), result: make(chan error, 1)}
	var ctx context.Context
	ctx, r.withdraw = context.WithCancel(t.Context())
	go func() {
		r.result <- r.Run(ctx, func(ctx context.Context, fence framework.Fence) error {
			r.terms <- term{ctx, fence}
			<-ctx.Done()
			return nil
		})
	}()
	eventually(t, func() bool { return slices.Contains(ids(t, c), id) })
	return r
}

func ids(t *testing.T, c *framework.Client) (ids []string) {
	candidates, _ := leader.NewObserver(c, path).Candidates(t.Context()) // Callers poll.
	for _, candidate := range candidates {
		ids = append(ids, candidate.ID)
	}
	return ids
}

func awaitLine(t *testing.T, c *framework.Client, want ...string) {
	t.Helper()
	eventually(t, func() bool { return slices.Equal(ids(t, c), want) })
}
