package counter

import (
	"context"
	"fmt"

	"github.com/docent-go/docent/framework"
)

// A Range is the numbers from First to Last, both included.
type Range[N Number] struct{ First, Last N }

// Reserve adds count, and returns the numbers that this took the counter
// through. Nobody else gets them, unless the counter is lowered or deleted.
func (c *Counter[N]) Reserve(ctx context.Context, count N) (Range[N], error) {
	if count < 1 {
		err := fmt.Errorf("%w: the size of a range must be at least 1", framework.ErrInvalidArgument)
		return Range[N]{}, &framework.Error{Op: "reserve", Path: c.path, Err: err}
	}
	last, err := c.Add(ctx, count)
	if err != nil {
		return Range[N]{}, err
	}
	return Range[N]{First: last - count + 1, Last: last}, nil
}

// IDs hands out unique numbers from ranges that it reserves, as Curator's
// CachedAtomicLong does. They rise within one IDs, and have gaps: what a process
// has reserved and not used is lost with it. It is safe for many goroutines.
type IDs[N Number] struct {
	counter *Counter[N]
	size    N

	busy       chan struct{} // a lock that a context can stop waiting for
	last, left N
}

// IDs returns a source of ids that reserves size of them at a time.
func (c *Counter[N]) IDs(size N) *IDs[N] {
	return &IDs[N]{counter: c, size: size, busy: make(chan struct{}, 1)}
}

// Next returns an id. It needs a server only when its range is used up, and may
// be called again after any error.
func (ids *IDs[N]) Next(ctx context.Context) (N, error) {
	select {
	case ids.busy <- struct{}{}:
		defer func() { <-ids.busy }()
	case <-ctx.Done():
		return 0, &framework.Error{Op: "reserve", Path: ids.counter.path, Err: framework.ContextError(ctx)}
	}
	if ids.left == 0 {
		reserved, err := ids.counter.Reserve(ctx, ids.size)
		if err != nil {
			return 0, err
		}
		ids.last, ids.left = reserved.Last, ids.size
	}
	ids.left--
	return ids.last - ids.left, nil
}
