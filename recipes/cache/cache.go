package cache

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// ErrClosed means that [Cache.Close] was called. A cache that ended with its
// client has [framework.ErrClosed] instead.
var ErrClosed = errors.New("cache closed")

// closeGrace is how long Close waits for a codec or a filter that does not return.
const closeGrace = time.Second

// Node is a cached node.
type Node[T any] struct {
	Path  string
	Value T
	// Stat is as it was when Value was read. Its counts of children do not follow later changes.
	Stat framework.Stat
	// Err says why the node could not be decoded, read or listed. Value is then the last good one.
	Err error
}

// Cache is a copy of some nodes that stays current until it or its client is
// closed. It is safe for many goroutines.
type Cache[T any] struct {
	client  *framework.Client
	root    string
	store   *store[T]
	ctx     context.Context // ends with the cache
	cancel  context.CancelCauseFunc
	stopped chan struct{} // closed when the engine has returned
}

// OpenTree caches root and all below it, and returns once they are loaded. The
// context bounds this call alone.
func OpenTree[T any](ctx context.Context, c *framework.Client, root string, cod codec.Codec[T], opts ...Option) (*Cache[T], error) {
	return open(ctx, c, wholeTree, root, decoding(cod), opts)
}

// OpenChildren is [OpenTree] for the children of path, without path itself.
func OpenChildren[T any](ctx context.Context, c *framework.Client, path string, cod codec.Codec[T], opts ...Option) (*Cache[T], error) {
	return open(ctx, c, children, path, decoding(cod), opts)
}

// OpenNode is [OpenTree] for path alone.
func OpenNode[T any](ctx context.Context, c *framework.Client, path string, cod codec.Codec[T], opts ...Option) (*Cache[T], error) {
	return open(ctx, c, oneNode, path, decoding(cod), opts)
}

// NewTree is [OpenTree], but returns at once and loads in the background. The
// cache is stale until then. Only a bad argument is an error.
func NewTree[T any](c *framework.Client, root string, cod codec.Codec[T], opts ...Option) (*Cache[T], error) {
	return start(context.Background(), c, wholeTree, root, decoding(cod), opts)
}

// NewChildren is [NewTree] for the children of path, without path itself.
func NewChildren[T any](c *framework.Client, path string, cod codec.Codec[T], opts ...Option) (*Cache[T], error) {
	return start(context.Background(), c, children, path, decoding(cod), opts)
}

// NewNode is [NewTree] for path alone.
func NewNode[T any](c *framework.Client, path string, cod codec.Codec[T], opts ...Option) (*Cache[T], error) {
	return start(context.Background(), c, oneNode, path, decoding(cod), opts)
}

func open[T any](ctx context.Context, c *framework.Client, shape shape, root string, decode decoder[T], opts []Option) (*Cache[T], error) {
	cache, err := start(ctx, c, shape, root, decode, opts)
	if err != nil {
		return nil, err
	}
	if err := cache.wait(ctx, cache.store.loaded); err != nil {
		cache.end(err)
		return nil, cache.failure(err)
	}
	return cache, nil
}

// start takes from ctx only the parent of the load's span.
func start[T any](ctx context.Context, c *framework.Client, shape shape, root string, decode decoder[T], opts []Option) (*Cache[T], error) {
	cache := &Cache[T]{client: c, root: root, stopped: make(chan struct{})}
	cfg, err := newConfig(shape, root, opts)
	if err == nil && decode == nil {
		err = errs.Invalid("the codec is nil")
	}
	if err != nil {
		return nil, cache.failure(err)
	}
	cache.ctx, cache.cancel = context.WithCancelCause(c.Context())
	cache.store = newStore[T](newMonitor(ctx, telemetry.From(c.Context()), cfg))
	context.AfterFunc(cache.ctx, func() { cache.end(nil) })
	// Not Session.Go: the client's Close must not wait for a codec.
	go func() {
		defer close(cache.stopped)
		cache.end(c.InSession(cache.ctx, newEngine(cfg, cache.store, decode, c.Logger()).run))
	}()
	return cache, nil
}

// end stops the cache. The first cause counts.
func (c *Cache[T]) end(cause error) {
	c.cancel(cause)
	c.store.finish(context.Cause(c.ctx))
}

func (c *Cache[T]) failure(err error) error {
	return &framework.Error{Op: "cache", Path: c.root, Err: err}
}

// Get returns the node at a full path, and whether it has a value. If not, the
// node's Err may say why. Get allocates nothing and never waits for the network.
func (c *Cache[T]) Get(path string) (node Node[T], ok bool) {
	r := c.store.get(path)
	r.fill(&node, path)
	return node, r.hasValue()
}

// Len counts the cached nodes, with or without a value. In a tree, the root is one.
func (c *Cache[T]) Len() int { return int(c.store.size.Load()) }

// All yields the nodes that have a value, by path, as they were when the loop
// began. Parents come before their children; siblings are in no order.
func (c *Cache[T]) All() iter.Seq2[string, Node[T]] {
	return func(yield func(string, Node[T]) bool) {
		for _, item := range c.store.snapshot() {
			if item.record.hasValue() && !yield(item.path, item.record.node(item.path)) {
				return
			}
		}
	}
}

// Stale reports whether the cache may be behind by more than the changes on
// their way: before it has loaded, from a lost connection until it has caught
// up, on a read-only server, and after it has ended.
func (c *Cache[T]) Stale() bool {
	return !c.store.synced.Load() || !c.client.State().IsConnected()
}

// Wait returns once the cache has loaded or, after an outage, has caught up. It
// fails if ctx or the cache ends first.
func (c *Cache[T]) Wait(ctx context.Context) error {
	if err := c.wait(ctx, c.store.whenSynced()); err != nil {
		return c.failure(err)
	}
	return nil
}

func (c *Cache[T]) wait(ctx context.Context, until <-chan struct{}) error {
	select {
	case <-until:
	case <-c.ctx.Done():
	case <-ctx.Done():
		// Without a connection, the client's error says what is wrong with each server.
		if _, err := c.client.Session(ctx); err != nil {
			return err
		}
		return framework.ContextError(ctx)
	}
	return context.Cause(c.ctx)
}

// Close drops the watches and ends the subscriptions. The last state stays
// readable. Close waits for the cache's goroutines, but for a codec or a filter
// no longer than a second. It may be called again, and returns nil.
func (c *Cache[T]) Close() error {
	c.end(ErrClosed)
	select {
	case <-c.stopped:
	case <-time.After(closeGrace):
	}
	return nil
}
