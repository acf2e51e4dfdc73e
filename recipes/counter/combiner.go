package counter

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/docent-go/docent/framework"
)

const (
	// linger is how long a combiner waits for another call before it ends.
	linger = 10 * time.Millisecond
	// regroup is how long a write waits for the callers of the one before. Without
	// it the first to come back would get a write to itself.
	regroup = 300 * time.Microsecond
	// busyAfter writes in a row, a client keeps its mark between them, and saves a
	// round trip on each. Until then a call leaves no child in the way of a delete.
	busyAfter = 16
)

// A change is an edit, or else an addition, which another client can make for us.
type change[N Number] struct {
	edit  func(N) (N, error)
	delta N
}

func (ch change[N]) apply(value N) (N, error) {
	if ch.edit != nil {
		return ch.edit(value)
	}
	return sum(value, ch.delta)
}

// A call is one caller's change.
type call[N Number] struct {
	change[N]
	done   chan struct{}
	before N
	err    error

	// Guarded by the combiner's lock.
	sent bool // in a write or on a slip that may yet be applied
	left bool // its caller has gone
	seen bool // the node has been read since it came, so it may be refused
}

// A combiner turns the calls that a session has for one counter into few writes.
type combiner[N Number] struct {
	wake chan struct{}

	mu      sync.Mutex
	pending []*call[N]
	running bool
}

func combinerOf[N Number](s *framework.Session, path string) (*combiner[N], func()) {
	return framework.Shared(s, path, func() *combiner[N] { return &combiner[N]{wake: make(chan struct{}, 1)} })
}

// submit waits until ch has been applied or refused, and returns the number that it met.
func submit[N Number](ctx context.Context, s *framework.Session, path string, ch change[N]) (N, error) {
	cb, done := combinerOf[N](s, path)
	defer done()
	c := &call[N]{change: ch, done: make(chan struct{})}
	if cb.enter(c) {
		_, done := combinerOf[N](s, path)
		s.Go(func(ctx context.Context) {
			defer done()
			cb.run(ctx, &node{session: s, path: path})
		})
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		if err := cb.leave(c, framework.ContextError(ctx)); err != nil {
			return 0, err
		}
	}
	return c.before, c.err
}

// enter queues c, and reports whether the combiner has to be started.
func (cb *combiner[N]) enter(c *call[N]) (start bool) {
	cb.mu.Lock()
	defer cb.mu.Unlock()
	cb.pending = append(cb.pending, c)
	select {
	case cb.wake <- struct{}{}:
	default:
	}
	start, cb.running = !cb.running, true
	return start
}

// leave withdraws c and returns what its caller must be told, or nil if it has its answer.
func (cb *combiner[N]) leave(c *call[N], cause error) error {
	cb.mu.Lock()
	defer cb.mu.Unlock()
	select {
	case <-c.done:
		return nil
	default:
	}
	c.left = true
	if c.sent {
		return fmt.Errorf("%w: %w", framework.ErrUnknownOutcome, cause)
	}
	cb.pending = slices.DeleteFunc(cb.pending, func(other *call[N]) bool { return other == c })
	return cause
}

func (cb *combiner[N]) run(ctx context.Context, n *node) {
	defer n.unmark()
	for cb.await(ctx, 1, linger) || !cb.retire() {
		cb.round(ctx, n)
	}
}

// await reports whether count calls are pending within d.
func (cb *combiner[N]) await(ctx context.Context, count int, d time.Duration) bool {
	timeout := time.After(d)
	for {
		cb.mu.Lock()
		enough := len(cb.pending) >= count
		cb.mu.Unlock()
		if enough {
			return true
		}
		select {
		case <-cb.wake:
		case <-timeout:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (cb *combiner[N]) retire() bool {
	cb.mu.Lock()
	defer cb.mu.Unlock()
	cb.running = len(cb.pending) > 0
	return !cb.running
}

// conclude puts back a batch that was not written. One that was it answers, and
// gives its callers a moment to come back.
func (cb *combiner[N]) conclude(ctx context.Context, batch []*call[N], written bool) {
	if callers := cb.finish(batch, func(*call[N]) bool { return written }); written && callers > 1 {
		cb.await(ctx, callers, regroup)
	}
}

func (cb *combiner[N]) fail(batch []*call[N], err error) {
	cb.finish(batch, func(c *call[N]) bool {
		c.err = err
		return true
	})
}

func (cb *combiner[N]) markSeen() {
	cb.mu.Lock()
	defer cb.mu.Unlock()
	for _, c := range cb.pending {
		c.seen = true
	}
}

func (cb *combiner[N]) take() []*call[N] {
	return cb.takeWhile(func(int, *call[N]) bool { return true })
}

func (cb *combiner[N]) takeAdditions() []*call[N] {
	return cb.takeWhile(func(i int, c *call[N]) bool { return c.edit == nil && i < maxDeltas })
}

func (cb *combiner[N]) takeWhile(wanted func(int, *call[N]) bool) []*call[N] {
	cb.mu.Lock()
	defer cb.mu.Unlock()
	count := 0
	for ; count < len(cb.pending) && wanted(count, cb.pending[count]); count++ {
		cb.pending[count].sent = true
	}
	batch := cb.pending[:count:count]
	cb.pending = cb.pending[count:]
	return batch
}

// finish answers the calls that are settled, and puts the others back in front.
// It returns how many calls there were, with those that came meanwhile.
func (cb *combiner[N]) finish(batch []*call[N], settled func(*call[N]) bool) int {
	cb.mu.Lock()
	defer cb.mu.Unlock()
	callers := len(batch) + len(cb.pending)
	var again []*call[N]
	for _, c := range batch {
		c.sent = false
		if settled(c) {
			close(c.done)
		} else if !c.left {
			again = append(again, c)
		}
	}
	cb.pending = append(again, cb.pending...)
	return callers
}
