package counter

import (
	"cmp"
	"context"
	"fmt"

	"github.com/docent-go/docent/framework"
)

// round takes the pending calls one step further. If that answers them, it returns
// how many callers the next write can expect.
func (cb *combiner[N]) round(ctx context.Context, n *node) int {
	if n.mayPost() {
		if batch := cb.takeAdditions(); len(batch) > 0 {
			return cb.post(ctx, n, batch)
		}
	}
	if ready, err := n.advance(ctx, cb.markSeen); err != nil {
		return cb.fail(n, cb.take(), err)
	} else if !ready {
		return 0
	}
	slips, err := collect[N](ctx, n)
	if err != nil {
		return cb.fail(n, cb.take(), err)
	}
	return cb.write(ctx, n, cb.take(), slips)
}

// post offers a batch of additions to the clients ahead.
func (cb *combiner[N]) post(ctx context.Context, n *node, batch []*call[N]) int {
	deltas := make([]N, len(batch))
	for i, c := range batch {
		deltas[i] = c.delta
	}
	answer, err := n.post(ctx, slipOf[N](n.mark), encode(deltas...))
	if err == nil && answer == nil {
		return cb.conclude(batch, false)
	}
	before, malformed := decode[N](answer)
	if err = cmp.Or(err, malformed); err != nil {
		return cb.fail(n, batch, fmt.Errorf("%w: %w", framework.ErrUnknownOutcome, err))
	}
	apply(batch, before)
	return cb.conclude(batch, true)
}

// write makes one attempt at a batch, with other clients' slips.
func (cb *combiner[N]) write(ctx context.Context, n *node, batch []*call[N], slips []slip[N]) int {
	value, err := numberIn[N](n.read)
	changed := false
	if err == nil {
		value, changed = apply(batch, value)
	}
	if !changed {
		// No write will confirm what was read, so it holds only for earlier calls.
		n.unmark()
		cb.finish(batch, func(c *call[N]) bool {
			c.err = cmp.Or(err, c.err)
			return c.seen
		})
		return 0
	}
	value, answers := carry(slips, value)
	written, err := n.write(ctx, encode(value), answers...)
	if err != nil {
		return cb.fail(n, batch, err)
	}
	if written && n.writes < busyAfter {
		n.unmark()
	}
	return cb.conclude(batch, written)
}

// apply runs the batch's changes in order, and returns the number that they lead to.
func apply[N Number](batch []*call[N], value N) (_ N, changed bool) {
	for _, c := range batch {
		var next N
		c.before = value
		if next, c.err = c.apply(value); c.err == nil {
			value, changed = next, true
		}
	}
	return value, changed
}
