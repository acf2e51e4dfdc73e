package counter

import (
	"context"
	"errors"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
)

// ErrOverflow means that a sum does not fit the counter, which is unchanged.
var ErrOverflow = errors.New("the counter would overflow")

const (
	spanAdd = "counter.add"
	spanGet = "counter.get"
	spanSet = "counter.set"
	spanCAS = "counter.compare_and_set"
)

// A Counter is a number in one node. It is safe for many goroutines, costs
// nothing to make, and needs no closing.
type Counter[N Number] struct{ site }

// A site is where a counter or a shared value lives.
type site struct {
	client *framework.Client
	path   string
}

// New returns the 64-bit counter at path: Curator's DistributedAtomicLong.
func New(c *framework.Client, path string) *Counter[int64] { return &Counter[int64]{site{c, path}} }

// New32 returns the 32-bit counter at path: Curator's DistributedAtomicInteger,
// and kazoo's Counter with support_curator.
func New32(c *framework.Client, path string) *Counter[int32] { return &Counter[int32]{site{c, path}} }

// Get returns the number, with every change that any client finished before the
// call. It fails with [ErrWidth].
func (c *Counter[N]) Get(ctx context.Context) (N, error) {
	var value N
	err := c.call(ctx, spanGet, func(ctx context.Context, s *framework.Session) error {
		// The check goes through the quorum, so the read behind it cannot lag.
		results, err := s.Pipeline(ctx, framework.CheckOp(c.path), framework.GetOp(c.path))
		if err == nil {
			value, err = numberIn[N](results[1])
		}
		return err
	})
	return value, err
}

// Add adds delta, which may be negative, and returns the total that made. It
// fails with [ErrOverflow], [ErrWidth] or [framework.ErrUnknownOutcome].
func (c *Counter[N]) Add(ctx context.Context, delta N) (N, error) {
	before, err := c.change(ctx, spanAdd, change[N]{delta: delta})
	if err != nil {
		return 0, err
	}
	return before + delta, nil
}

// Set replaces the number. It fails with [ErrWidth] or [framework.ErrUnknownOutcome].
func (c *Counter[N]) Set(ctx context.Context, value N) error {
	_, err := c.change(ctx, spanSet, change[N]{edit: func(N) (N, error) { return value, nil }})
	return err
}

// CompareAndSet replaces the number if it is expected, and reports whether it
// was. It never says false merely because of another writer. It fails as Set does.
func (c *Counter[N]) CompareAndSet(ctx context.Context, expected, value N) (bool, error) {
	before, err := c.change(ctx, spanCAS, change[N]{edit: func(found N) (N, error) {
		if found != expected {
			return 0, errUnexpected
		}
		return value, nil
	}})
	return err == nil && before == expected, err
}

// errUnexpected refuses a change without failing its call.
var errUnexpected = errors.New("not the expected number")

// change has the client apply ch once, and returns the number that it met.
func (c *Counter[N]) change(ctx context.Context, span string, ch change[N]) (before N, err error) {
	err = c.call(ctx, span, func(ctx context.Context, s *framework.Session) (err error) {
		if before, err = submit(ctx, s, c.path, ch); errors.Is(err, errUnexpected) {
			return nil
		}
		return err
	})
	return before, err
}

// call runs fn in a session, under a span.
func (c site) call(ctx context.Context, name string, fn func(context.Context, *framework.Session) error) error {
	ctx, span := telemetry.From(c.client.Context()).Start(ctx, name, c.path, telemetry.Kind.String("counter"))
	err := framework.ValidatePath(c.path)
	if err == nil {
		err = c.client.InSession(ctx, fn)
	}
	if err != nil {
		err = &framework.Error{Op: name, Path: c.path, Err: err}
	}
	telemetry.End(span, err)
	return err
}
