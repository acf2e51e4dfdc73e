package queue

import (
	"context"
	"errors"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
)

// ByID is a first-in-first-out queue whose items can be removed while they wait.
type ByID[T any] struct{ base[T] }

// NewByID returns the queue at path in the layout of Curator's DistributedIdQueue.
func NewByID[T any](c *framework.Client, path string, cod codec.Codec[T], opts ...Option) *ByID[T] {
	return &ByID[T]{newBase(c, path, cod, byID, opts)}
}

// Put adds values under id, as [Queue.Put] does. An id is any text, and any
// number of items may have the same one.
func (q *ByID[T]) Put(ctx context.Context, id string, values ...T) error {
	return q.put(ctx, idLabel(id), values, 1)
}

// Remove deletes the items that have id and are not claimed, and returns how
// many that was, even with an error. It lists the whole queue.
func (q *ByID[T]) Remove(ctx context.Context, id string) (removed int, err error) {
	err = q.call(ctx, spanRemove, func(ctx context.Context, s *framework.Session) error {
		names, err := q.list(ctx, s)
		if err != nil {
			return err
		}
		for _, name := range names {
			if found, ok := idOf(name); !ok || found != id {
				continue
			}
			// Making the lock and dropping it again proves that nobody has it.
			lock := q.lock(name)
			switch err := q.commit(ctx, s, framework.CreateOp(lock, nil), framework.DeleteOp(lock), framework.DeleteOp(q.item(name))); {
			case err == nil:
				removed++
			case !errors.Is(err, framework.ErrNodeExists) && !errors.Is(err, framework.ErrNoNode):
				return err
			}
		}
		return nil
	})
	return removed, err
}
