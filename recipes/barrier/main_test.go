package barrier_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// inBubble runs a test on fake time, where "still waiting" can be proved.
func inBubble(t *testing.T, test func(*testing.T, *zktest.Server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, zktest.NewServer(t, zktest.InMemory())) })
}

// A pending call runs in the background.
type pending[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func start[T any](ctx context.Context, call func(context.Context) (T, error)) *pending[T] {
	p := &pending[T]{done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.value, p.err = call(ctx)
	}()
	return p
}

func run(ctx context.Context, call func(context.Context) error) *pending[struct{}] {
	return start(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
}

func (p *pending[T]) result(t *testing.T) (T, error) {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(time.Minute):
		require.FailNow(t, "the call is still waiting")
	}
	return p.value, p.err
}

func (p *pending[T]) passes(t *testing.T) T {
	t.Helper()
	value, err := p.result(t)
	require.NoError(t, err)
	return value
}

// waits needs fake time.
func (p *pending[T]) waits(t *testing.T) *pending[T] {
	t.Helper()
	select {
	case <-p.done:
		require.FailNow(t, "the call returned early", "error: %v", p.err)
	case <-time.After(time.Minute):
	}
	return p
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 10*time.Millisecond)
}

func requireNothingLeft(t *testing.T, srv *zktest.Server) {
	t.Helper()
	eventually(t, func() bool { return len(srv.Paths()) == 0 && srv.WatchCount() == 0 })
}
