package queue

import (
	"context"
	"errors"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/errs"
)

var (
	// ErrEmpty means that no item is ready to be claimed.
	ErrEmpty = errors.New("no item is ready")
	// ErrFull means that a put's context ended while it waited for room.
	ErrFull = errors.New("the queue is full")
	// ErrUndecodable means that a node could not be read or decoded. The node is
	// kept, and is the Path of the [framework.Error]. The next take passes over it.
	ErrUndecodable = errors.New("the item cannot be decoded, and is kept")
)

const (
	kind       = "queue"
	spanPut    = "queue.put"
	spanTake   = "queue.take"
	spanAck    = "queue.ack"
	spanLen    = "queue.len"
	spanRemove = "queue.remove"
)

// base is all that the kinds of queue have in common.
type base[T any] struct {
	config
	client *framework.Client
	codec  codec.Codec[T]
	err    error         // what is wrong with the arguments
	door   chan struct{} // lets one bounded put through at a time
	// reported has the Mzxid of each node that a take found undecodable. A board may be
	// gone by the next take, and a caller who pauses after errors must get past them.
	reported *sync.Map
}

func newBase[T any](c *framework.Client, path string, cod codec.Codec[T], l layout, opts []Option) base[T] {
	q := base[T]{config: config{path: path, locks: path + "-locks", layout: l}, client: c, codec: cod, door: make(chan struct{}, 1)}
	q.reported = new(sync.Map)
	for _, opt := range opts {
		opt(&q.config)
	}
	if q.err = q.validate(); cod == nil {
		q.err = errs.Invalid("the codec is nil")
	}
	return q
}

// Len counts the queue's nodes, whether claimed, delayed or undecodable. It lists them all.
func (q *base[T]) Len(ctx context.Context) (n int, err error) {
	err = q.call(ctx, spanLen, func(ctx context.Context, s *framework.Session) error {
		names, err := q.list(ctx, s)
		n = len(names)
		return err
	})
	return n, err
}

// list returns the items' names. The check keeps it from lagging behind other clients.
func (q *base[T]) list(ctx context.Context, s *framework.Session) ([]string, error) {
	results, err := s.Pipeline(ctx, framework.CheckOp(q.path), framework.ChildrenOp(q.path))
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(results[1].Children, func(name string) bool { return !q.layout.holds(name) })
	return names, errs.ExceptMissing(results[1].Err)
}

// commit applies steps exactly once while the session lives.
func (q *base[T]) commit(ctx context.Context, s *framework.Session, steps ...framework.Op) error {
	results, err := s.Txn(ctx, append([]framework.Op{q.uniqueOp("receipt")}, steps...)...)
	if err == nil {
		s.Discard(results[0].Path)
	}
	return err
}

func (q *base[T]) start(ctx context.Context, name string) (context.Context, trace.Span) {
	return telemetry.From(q.client.Context()).Start(ctx, name, q.path, telemetry.Recipe(kind, q.name)...)
}

// call runs fn in a session, under a span.
func (q *base[T]) call(ctx context.Context, name string, fn func(context.Context, *framework.Session) error) error {
	ctx, span := q.start(ctx, name)
	err := q.err
	if err == nil {
		err = q.client.InSession(ctx, fn)
	}
	telemetry.End(span, err)
	return q.failure(name, err)
}

func (q *base[T]) failure(op string, err error) error {
	if err == nil {
		return nil
	}
	return &framework.Error{Op: op, Path: q.path, Err: err}
}
