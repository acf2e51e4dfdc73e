package lock_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

// patience only bounds a test that is going to fail.
const patience = 30 * time.Second

type work = func(ctx context.Context, fence framework.Fence) error

// anyLock is the shape that the locks share.
type anyLock interface {
	Do(ctx context.Context, fn work, opts ...lock.Option) error
	Acquire(ctx context.Context, opts ...lock.Option) (*framework.Hold, error)
	TryAcquire(ctx context.Context, opts ...lock.Option) (*framework.Hold, error)
}

// strangers is a Reentrant whose every call has a new owner.
type strangers struct{ r *lock.Reentrant }

func (s strangers) Do(ctx context.Context, fn work, opts ...lock.Option) error {
	return s.r.Do(ctx, lock.NewOwner("test"), fn, opts...)
}

func (s strangers) Acquire(ctx context.Context, opts ...lock.Option) (*framework.Hold, error) {
	return s.r.Acquire(ctx, lock.NewOwner("test"), opts...)
}

func (s strangers) TryAcquire(ctx context.Context, opts ...lock.Option) (*framework.Hold, error) {
	return s.r.TryAcquire(ctx, lock.NewOwner("test"), opts...)
}

const lockPath = "/locks/a"

// exclusiveLocks are all on lockPath.
var exclusiveLocks = map[string]func(*framework.Client) anyLock{
	"mutex":     func(c *framework.Client) anyLock { return lock.NewMutex(c, lockPath) },
	"kazoo":     func(c *framework.Client) anyLock { return lock.NewMutex(c, lockPath, lock.BesideKazoo()) },
	"herd":      func(c *framework.Client) anyLock { return lock.NewHerd(c, lockPath) },
	"keyed":     func(c *framework.Client) anyLock { return lock.NewKeyed(c, "/locks").Mutex("a") },
	"reentrant": func(c *framework.Client) anyLock { return strangers{lock.NewReentrant(c, lockPath)} },
	"writer":    func(c *framework.Client) anyLock { return lock.NewRWMutex(c, lockPath).Writer() },
}

func forEachLock(t *testing.T, test func(t *testing.T, srv *zktest.Server, open func(*framework.Client) anyLock)) {
	t.Parallel()
	for name, open := range exclusiveLocks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, zktest.NewServer(t), open)
		})
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func acquire(t *testing.T, l anyLock, opts ...lock.Option) *framework.Hold {
	t.Helper()
	hold, err := l.Acquire(bounded(t), opts...)
	require.NoError(t, err)
	return hold
}

type outcome struct {
	hold *framework.Hold
	err  error
}

func acquireLater(ctx context.Context, l anyLock, opts ...lock.Option) <-chan outcome {
	result := make(chan outcome, 1)
	go func() {
		hold, err := l.Acquire(ctx, opts...)
		result <- outcome{hold, err}
	}()
	return result
}

func granted(t *testing.T, later <-chan outcome) *framework.Hold {
	t.Helper()
	result := <-later
	require.NoError(t, result.err)
	return result.hold
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, 2*time.Millisecond, what)
}

func children(t *testing.T, c *framework.Client, path string) []string {
	names, _, err := c.Children(t.Context(), path)
	if !errors.Is(err, framework.ErrNoNode) {
		assert.NoError(t, err)
	}
	return names
}

func awaitNodes(t *testing.T, c *framework.Client, n int) {
	t.Helper()
	eventually(t, "the number of nodes in the lock's folder", func() bool { return len(children(t, c, lockPath)) == n })
}

// awaitWatches waits until the server has answered n of a client's requests for a watch.
func awaitWatches(t *testing.T, link *zktest.Link, n int) {
	t.Helper()
	eventually(t, "the waiter's watches", func() bool {
		set := 0
		for _, f := range link.Frames() {
			if f.Kind == zktest.Reply && f.Watch {
				set++
			}
		}
		return set >= n
	})
}

func awaitEnd(t *testing.T, ctx context.Context) error {
	t.Helper()
	select {
	case <-ctx.Done():
	case <-time.After(patience):
		require.FailNow(t, "the context did not end")
	}
	return context.Cause(ctx)
}
