package counter

import (
	"cmp"
	"context"
	"fmt"

	"github.com/docent-go/docent/framework"
)

// round takes the pending calls one step further.
func (cb *combiner[N]) round(ctx context.Context, n *node) {
	if n.mayPost() {
		if batch := cb.takeAdditions(); len(batch) > 0 {
			cb.post(ctx, n, batch)
			return
		}
	}
	ready, err := n.advance(ctx, cb.markSeen)
	var slips []slip[N]
	if ready {
		slips, err = collect[N](ctx, n)
	}
	if err != nil {
		n.unmark()
		cb.fail(cb.take(), err)
	} else if ready {
		cb.write(ctx, n, cb.take(), slips)
	}
}

// post offers a batch of additions to the clients ahead.
func (cb *combiner[N]) post(ctx context.Context, n *node, batch []*call[N]) {
	deltas := make([]N, len(batch))
	for i, c := range batch {
		deltas[i] = c.delta
	}
	answer, err := n.post(ctx, slipOf[N](n.mark), encode(deltas...))
	before, malformed := decode[N](answer)
	if err = cmp.Or(err, malformed); err != nil {
		n.unmark()
		cb.fail(batch, fmt.Errorf("%w: %w", framework.ErrUnknownOutcome, err))
		return
	}
	if answer != nil {
		apply(batch, before)
	}
	cb.conclude(ctx, batch, answer != nil)
}

// write makes one attempt at a batch, with other clients' slips.
func (cb *combiner[N]) write(ctx context.Context, n *node, batch []*call[N], slips []slip[N]) {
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
		return
	}
	value, answers := carry(slips, value)
	written, err := n.write(ctx, encode(value), answers...)
	if err != nil || written && n.writes < busyAfter {
		n.unmark()
	}
	if err != nil {
		cb.fail(batch, err)
		return
	}
	cb.conclude(ctx, batch, written)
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
