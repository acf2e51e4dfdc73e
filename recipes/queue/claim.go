package queue

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// A Claim is the sole right to one item, until [Claim.Ack] or [Claim.Release].
// Call one of them even if the claim is lost: while the session lives, nobody
// else gets the item until then.
type Claim[T any] struct {
	Value T
	Path  string // of the item's node

	queue      *base[T]
	session    *framework.Session
	board      *board
	leaveBoard func()
	hold       *framework.Hold

	lock     itemLock
	seen     sighting
	read     framework.Result
	rest     [][]byte    // the node's other items
	consumed atomic.Bool // the node is gone
}

// Context ends with the claim, and before another consumer can get the item,
// unless this process is paused or an operator deletes the claim.
func (c *Claim[T]) Context() context.Context { return c.hold.Context() }

// Fence guards writes made for the item. Its token rises each time the item is claimed.
func (c *Claim[T]) Fence() framework.Fence { return c.hold.Fence() }

// Release gives the item back, in its old place. After Ack it does nothing, so it can be deferred.
func (c *Claim[T]) Release() error { return c.hold.Release() }

// Ack removes the item from the queue, and ends the claim whatever the outcome.
// If it fails, as with [framework.ErrHoldLost], the item is delivered again;
// after [framework.ErrUnknownOutcome] it may be.
func (c *Claim[T]) Ack(ctx context.Context) error {
	err := c.ack(ctx)
	_ = c.hold.ReleaseContext(ctx) // The acknowledgement has told of any loss that matters.
	return err
}

func (c *Claim[T]) ack(ctx context.Context) error {
	ctx, span := c.queue.start(ctx, spanAck)
	err := c.remove(ctx)
	if (c.session.Err() != nil || c.Context().Err() != nil) && err != nil && !errors.Is(err, framework.ErrHoldLost) {
		err = fmt.Errorf("%w: %w", framework.ErrHoldLost, err)
	}
	telemetry.End(span, err)
	return c.queue.failure(spanAck, err)
}

// remove takes the claimed item out of its node.
func (c *Claim[T]) remove(ctx context.Context) error {
	version := framework.IfVersion(c.read.Stat.Version)
	write := framework.DeleteOp(c.Path, version, c.Fence())
	if len(c.rest) > 0 {
		write = framework.SetOp(c.Path, c.queue.layout.pack(c.rest), version, c.Fence())
	}
	// In a queue that was deleted and made again, the name may be another item's.
	if !c.board.vouches(c.seen) && c.Context().Err() == nil {
		if _, gone, err := c.look(ctx); err != nil || gone {
			return err
		}
	}
	results, err := c.session.Pipeline(ctx, write)
	if err == nil {
		err = errs.ExceptMissing(results[0].Err)
	} else if errors.Is(err, framework.ErrUnknownOutcome) {
		// While the claim stands, no other consumer can have changed the node.
		if stat, gone, failed := c.look(ctx); failed != nil {
			err = fmt.Errorf("%w: %w", framework.ErrUnknownOutcome, failed)
		} else if gone || stat.Version != c.read.Stat.Version {
			err = nil
		}
	}
	c.consumed.Store(err == nil && len(c.rest) == 0)
	return err
}

// look finds out, if the claim stands, whether its node is still there.
func (c *Claim[T]) look(ctx context.Context) (stat framework.Stat, gone bool, err error) {
	results, err := c.session.Pipeline(ctx, c.Fence().Check(), framework.ExistsOp(c.Path))
	if err != nil {
		return stat, false, err
	}
	stat = results[1].Stat
	return stat, stat.Czxid != c.read.Stat.Czxid, errors.Join(results[0].Err, errs.ExceptMissing(results[1].Err))
}

// unlock ends the claim on the server.
func (c *Claim[T]) unlock() *framework.Cleanup {
	defer c.leaveBoard()
	if c.consumed.Load() {
		// Nobody wants the lock of an item that is gone, so the caller need not wait.
		c.session.CleanUp(c.lock.drop)
		return c.session.Discard()
	}
	return c.session.CleanUp(c.lock.giveBack)
}
