package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// put adds values, perNode to a node, under names that carry label.
func (q *base[T]) put(ctx context.Context, label string, values []T, perNode int) error {
	if q.err != nil || len(values) == 0 {
		return q.failure(spanPut, q.err)
	}
	items := make([][]byte, len(values))
	for i, value := range values {
		var err error
		if items[i], err = q.codec.Encode(value); err != nil {
			return q.failure(spanPut, fmt.Errorf("encode value %d: %w", i+1, err))
		}
	}
	var creates []framework.Op
	for group := range slices.Chunk(items, perNode) {
		creates = append(creates, framework.CreateOp(q.item(q.layout.prefix()+label), q.layout.pack(group), framework.Sequential(), framework.Parents()))
	}
	return q.call(ctx, spanPut, func(ctx context.Context, s *framework.Session) (err error) {
		if q.bounded {
			err = q.putBounded(ctx, s, creates)
		} else {
			err = q.commit(ctx, s, creates...)
		}
		if errors.Is(err, framework.ErrNodeExists) {
			return fmt.Errorf("the queue has used up its sequence numbers; drain it and delete its node: %w", err)
		}
		return err
	})
}

// putBounded counts the queue's children and then adds to them. Each such put
// also raises the version of the queue's node, so two cannot use the same room.
func (q *base[T]) putBounded(ctx context.Context, s *framework.Session, creates []framework.Op) error {
	if len(creates) > q.bound {
		return errs.Invalid(fmt.Sprintf("%d items can never fit a bound of %d", len(creates), q.bound))
	}
	select {
	case q.door <- struct{}{}:
		defer func() { <-q.door }()
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrFull, framework.ContextError(ctx))
	}
	for {
		data, stat, err := q.awaitRoom(ctx, s, len(creates))
		guard := framework.SetOp(q.path, data, framework.IfVersion(stat.Version))
		missing := errors.Is(err, framework.ErrNoNode)
		if missing {
			guard = framework.CreateOp(q.path, nil, framework.Parents())
		} else if err != nil {
			return err
		}
		err = q.commit(ctx, s, append([]framework.Op{guard}, creates...)...)
		outrun := errors.Is(err, framework.ErrBadVersion) || errors.Is(err, framework.ErrNoNode) ||
			missing && errors.Is(err, framework.ErrNodeExists)
		if !outrun {
			return err
		}
	}
}

// awaitRoom returns the queue's node once it has room for count more children.
func (q *base[T]) awaitRoom(ctx context.Context, s *framework.Session, count int) ([]byte, framework.Stat, error) {
	w := s.NewWatcher()
	defer w.Close()
	for waiting := false; ; waiting = true {
		data, stat, err := s.Get(ctx, q.path)
		switch {
		case err != nil:
		case int(stat.NumChildren)+count <= q.bound:
			return data, stat, nil
		case waiting:
			_, err = w.Next(ctx)
		default:
			err = w.Recursive(ctx, q.path) // A child watch would cost a listing.
		}
		if err != nil && waiting && ctx.Err() != nil {
			err = fmt.Errorf("%w: %w", ErrFull, err)
		}
		if err != nil {
			return nil, stat, err
		}
	}
}
