package queue

import (
	"context"
	"time"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
)

// A Queue gives items in the order that they were put. Like every kind of queue
// here it is safe for many goroutines, costs nothing to make, needs no closing,
// and reports a bad argument from each call.
type Queue[T any] struct{ base[T] }

// New returns the queue at path: Curator's DistributedQueue.
func New[T any](c *framework.Client, path string, cod codec.Codec[T], opts ...Option) *Queue[T] {
	return &Queue[T]{newBase(c, path, cod, fifo, opts)}
}

// Put adds values, each as a node of its own, in one transaction of at most 1 MB.
// It fails with [ErrFull], [framework.ErrTooLarge] or [framework.ErrUnknownOutcome].
func (q *Queue[T]) Put(ctx context.Context, values ...T) error { return q.put(ctx, "", values, 1) }

// PutGroup adds values in one node, as Curator's putMulti does. They are claimed
// one at a time, each only when the one before has been acknowledged. Each
// acknowledgement rewrites the node, so keep groups small.
func (q *Queue[T]) PutGroup(ctx context.Context, values ...T) error {
	return q.put(ctx, "", values, max(len(values), 1))
}

// A Simple queue is a [Queue] whose nodes hold the bare values.
type Simple[T any] struct{ base[T] }

// NewSimple returns the queue at path in the layout of Curator's
// SimpleDistributedQueue. That class takes no claims, so a path's consumers must
// be all Curator's or all docent's.
func NewSimple[T any](c *framework.Client, path string, cod codec.Codec[T], opts ...Option) *Simple[T] {
	return &Simple[T]{newBase(c, path, cod, simple, opts)}
}

// Put adds values as [Queue.Put] does.
func (q *Simple[T]) Put(ctx context.Context, values ...T) error { return q.put(ctx, "", values, 1) }

// A Priority queue gives the item with the lowest number first, and equals in
// the order that they were put.
type Priority[T any] struct{ base[T] }

// NewPriority returns the priority queue at path: Curator's DistributedPriorityQueue.
func NewPriority[T any](c *framework.Client, path string, cod codec.Codec[T], opts ...Option) *Priority[T] {
	return &Priority[T]{newBase(c, path, cod, byPriority, opts)}
}

// Put adds values with one priority, as [Queue.Put] does.
func (q *Priority[T]) Put(ctx context.Context, priority int32, values ...T) error {
	return q.put(ctx, priorityLabel(priority), values, 1)
}

// A Delay queue gives each item once it is due by the consumer's clock, the earliest first.
type Delay[T any] struct{ base[T] }

// NewDelay returns the delay queue at path: Curator's DistributedDelayQueue.
func NewDelay[T any](c *framework.Client, path string, cod codec.Codec[T], opts ...Option) *Delay[T] {
	return &Delay[T]{newBase(c, path, cod, byDelay, opts)}
}

// Put adds values that are due at one time, as [Queue.Put] does.
func (q *Delay[T]) Put(ctx context.Context, due time.Time, values ...T) error {
	return q.put(ctx, dueLabel(due), values, 1)
}
