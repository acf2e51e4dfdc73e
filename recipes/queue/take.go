package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
)

// Take waits for the first item that nobody has claimed, and claims it. The
// context bounds the wait alone. After [ErrUndecodable], call it again.
func (q *base[T]) Take(ctx context.Context) (*Claim[T], error) { return q.take(ctx, true) }

// TryTake is Take, but fails with [ErrEmpty] rather than wait for an item.
func (q *base[T]) TryTake(ctx context.Context) (*Claim[T], error) { return q.take(ctx, false) }

func (q *base[T]) take(ctx context.Context, patient bool) (*Claim[T], error) {
	ctx, span := q.start(ctx, spanTake)
	var traced error // has no text of the codec's
	defer func() { telemetry.End(span, traced) }()
	for q.err == nil {
		c := &Claim[T]{queue: q}
		hold, err := q.client.Contend(ctx, framework.Claim{
			Kind: kind, Path: q.path, Name: q.name,
			Wait: func(ctx context.Context, s *framework.Session) (framework.Grant, error) {
				return c.win(ctx, s, patient)
			},
		})
		if errors.Is(err, framework.ErrBusy) {
			return nil, q.failure(spanTake, ErrEmpty)
		}
		if traced = err; err != nil {
			return nil, err
		}
		c.hold = hold
		found, err := c.open()
		if err != nil {
			if known, _ := q.reported.Swap(c.Path, c.read.Stat.Mzxid); known == c.read.Stat.Mzxid {
				continue
			}
			traced = ErrUndecodable
			return nil, &framework.Error{Op: spanTake, Path: c.Path, Err: fmt.Errorf("%w: %w", ErrUndecodable, err)}
		}
		if found {
			return c, nil
		}
		// Curator can put a node without items. There is nothing in it to keep.
		if traced = c.Ack(ctx); traced != nil && !errors.Is(traced, framework.ErrHoldLost) {
			return nil, traced
		}
	}
	traced = q.err
	return nil, q.failure(spanTake, q.err)
}

// win locks the first item that it can.
func (c *Claim[T]) win(ctx context.Context, s *framework.Session, patient bool) (_ framework.Grant, err error) {
	c.session = s
	c.board, c.leaveBoard = useBoard(s, c.queue)
	defer func() {
		if err != nil {
			c.leaveBoard()
		}
	}()
	for {
		seen, err := c.board.pick(ctx, patient)
		if errors.Is(err, framework.ErrBusy) {
			// News of a put that has returned elsewhere may still be on its way.
			if err = s.Sync(ctx, "/"); err == nil {
				seen, err = c.board.pick(ctx, false)
			}
		}
		if err != nil {
			return framework.Grant{}, err
		}
		c.Path = c.queue.item(seen.name)
		c.lock, c.read, err = lockItem(ctx, s, &c.queue.config, seen.name)
		c.seen = c.board.tried(seen, err)
		switch {
		case err == nil:
			return framework.Grant{Nodes: []string{c.lock.witness, c.lock.path}, Token: c.lock.czxid, Release: c.unlock}, nil
		case ctx.Err() != nil:
			return framework.Grant{}, framework.ContextError(ctx) // The client removes a lock in doubt.
		case !errors.Is(err, framework.ErrNodeExists) && !errors.Is(err, framework.ErrNoNode) && !errors.Is(err, framework.ErrUnknownOutcome):
			return framework.Grant{}, err
		}
	}
}

// open decodes the first item in the node that can be decoded. If the node has
// items and none can be, or the codec panics, it gives the node back.
func (c *Claim[T]) open() (found bool, err error) {
	keep := false
	defer func() {
		if !keep {
			c.board.setAside(c.seen)
			_ = c.Release()
		}
	}()
	if c.read.Err != nil {
		return false, c.read.Err
	}
	items, err := c.queue.layout.unpack(c.read.Data)
	for i, item := range items {
		if c.Value, err = c.queue.codec.Decode(item); err == nil {
			c.rest, found = slices.Delete(items, i, i+1), true
			break
		}
	}
	keep = err == nil
	return found, err
}

// ackGrace lets Consume acknowledge work that ended as its context did.
const ackGrace = 500 * time.Millisecond

// Consume takes one item after another and calls fn for each, with a context that
// ends with ctx or with the claim. If fn returns nil the item is acknowledged.
// If fn fails, the item is given back and Consume returns the error, unless the
// claim was lost. Undecodable items are logged as warnings, and passed over.
//
// It runs until then, or until ctx ends or the client closes. To work on several
// items at once, call it from several goroutines.
func (q *base[T]) Consume(ctx context.Context, fn func(ctx context.Context, value T, fence framework.Fence) error) error {
	for {
		c, err := q.Take(ctx)
		if bad, ok := errors.AsType[*framework.Error](err); ok && errors.Is(err, ErrUndecodable) {
			q.client.Logger().Warn(ErrUndecodable.Error(), "path", bad.Path)
			continue
		}
		if err != nil {
			return err
		}
		ran, failed := false, false
		err = c.hold.Do(ctx, func(work context.Context, fence framework.Fence) error {
			ran = true
			if err := fn(work, c.Value, fence); err != nil {
				failed = fence.Err() == nil // Its error may tell of another hold's loss.
				return err
			}
			acking, cancel := context.WithCancel(context.WithoutCancel(work))
			defer cancel()
			defer context.AfterFunc(ctx, func() { time.AfterFunc(ackGrace, cancel) })()
			return c.ack(acking)
		})
		if failed || err != nil && ran && !errors.Is(err, framework.ErrHoldLost) {
			return err
		}
	}
}
