package cache

import (
	"context"
	"iter"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
)

// WatchNode yields the [Cache.Events] of one node, which need not exist. Each
// loop over the result has a cache of its own, which ends with the loop or ctx.
func WatchNode[T any](ctx context.Context, c *framework.Client, path string, cod codec.Codec[T], opts ...Option) iter.Seq2[Event[T], error] {
	return watch(ctx, c, oneNode, path, decoding(cod), opts)
}

// WatchChildren is [WatchNode] for the sorted names of a node's children, which
// take the place of its value: [Added] and [Removed] mean that the node itself
// came or went. It reads no data, ignores changes to data, and gives no Stat.
func WatchChildren(ctx context.Context, c *framework.Client, path string, opts ...Option) iter.Seq2[Event[[]string], error] {
	return watch(ctx, c, childNames, path, sortedNames, opts)
}

func watch[T any](ctx context.Context, c *framework.Client, shape shape, path string, decode decoder[T], opts []Option) iter.Seq2[Event[T], error] {
	return func(yield func(Event[T], error) bool) {
		cache, err := start(ctx, c, shape, path, decode, opts)
		if err != nil {
			yield(Event[T]{}, err)
			return
		}
		defer cache.Close()
		// The watch goes with ctx, even while the loop's body is busy.
		defer context.AfterFunc(ctx, func() { cache.end(framework.ContextError(ctx)) })()
		cache.Events(ctx)(yield)
	}
}
