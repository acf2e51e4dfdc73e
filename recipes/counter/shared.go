package counter

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
)

const spanUpdate = "counter.update"

// Shared is a value that every process has in memory and any may change:
// Curator's SharedValue. It is safe for many goroutines.
//
// Its writes are applied once, as a counter's are. They fail, and leave the node
// alone, if what is there cannot be decoded.
type Shared[T any] struct {
	site
	codec codec.Codec[T]
	seed  T
	cache *cache.Cache[T]

	mu      sync.Mutex
	written cache.Node[T] // the newest that a write of ours has read back
}

// OpenSharedCount is [OpenShared] for Curator's SharedCount. [New32] can add to the same node.
func OpenSharedCount(ctx context.Context, c *framework.Client, path string, seed int32) (*Shared[int32], error) {
	return OpenShared(ctx, c, path, Codec[int32](), seed)
}

// OpenShared creates the node with seed if it is missing, and returns once it has
// been read. The context bounds this call alone. Close the value when done.
func OpenShared[T any](ctx context.Context, c *framework.Client, path string, cod codec.Codec[T], seed T) (*Shared[T], error) {
	watched, err := cache.NewNode(c, path, cod)
	if err != nil {
		return nil, err
	}
	v := &Shared[T]{site: site{c, path}, codec: cod, seed: seed, cache: watched}
	if err := v.awaitValue(ctx); err != nil {
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

// awaitValue returns once the cache has a value, and writes the seed if that takes it.
func (v *Shared[T]) awaitValue(ctx context.Context) error {
	for event, err := range v.cache.Events(ctx) {
		switch {
		case err != nil:
			return err
		case event.Type == cache.Added, event.Type == cache.Failed:
			return event.Err
		case event.Type == cache.Synced:
			_, err := v.write(ctx, func(found cache.Node[T], ok bool) (T, bool, error) { return found.Value, !ok, nil })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Get returns the last value known, from memory, and never one older than this
// Shared has written. ok is false while the node is missing. If it has been given
// data that cannot be decoded, Get has the last good value, and the reason in Err.
func (v *Shared[T]) Get() (node cache.Node[T], ok bool) {
	node, ok = v.cache.Get(v.path)
	v.mu.Lock()
	defer v.mu.Unlock()
	if ok && node.Stat.Mzxid < v.written.Stat.Mzxid {
		return v.written, true
	}
	return node, ok
}

// Events yields the present value and then changes, as [cache.Cache.Events] does.
func (v *Shared[T]) Events(ctx context.Context) iter.Seq2[cache.Event[T], error] {
	return v.cache.Events(ctx)
}

// Close stops watching. The node stays.
func (v *Shared[T]) Close() error { return v.cache.Close() }

// Set replaces the value.
func (v *Shared[T]) Set(ctx context.Context, value T) error {
	_, err := v.Update(ctx, func(T) (T, error) { return value, nil })
	return err
}

// CompareAndSet replaces the value unless the node has been written since Get
// returned seen, and reports whether it did.
func (v *Shared[T]) CompareAndSet(ctx context.Context, seen cache.Node[T], value T) (bool, error) {
	return v.write(ctx, func(found cache.Node[T], _ bool) (T, bool, error) {
		return value, found.Stat.Mzxid == seen.Stat.Mzxid, nil
	})
}

// Update replaces the value with what change makes of it, and returns that. If
// another writer comes between, it calls change again. A missing node has the seed.
func (v *Shared[T]) Update(ctx context.Context, change func(T) (T, error)) (T, error) {
	var next, zero T
	if _, err := v.write(ctx, func(found cache.Node[T], _ bool) (_ T, _ bool, err error) {
		next, err = change(found.Value)
		return next, true, err
	}); err != nil {
		return zero, err
	}
	return next, nil
}

// A decision is given the node, or the seed if it has no value, and says what to write, and whether.
type decision[T any] func(found cache.Node[T], ok bool) (next T, write bool, err error)

func (v *Shared[T]) write(ctx context.Context, decide decision[T]) (written bool, err error) {
	var refusal error // the caller's or the codec's, and so kept out of the span
	err = v.call(ctx, spanUpdate, func(ctx context.Context, s *framework.Session) error {
		n := &node{session: s, path: v.path}
		defer n.unmark()
		defer func() { v.remember(n.read) }()
		for !written {
			if ready, err := n.advance(ctx, func() {}); err != nil {
				return err
			} else if !ready {
				continue
			}
			if err := n.read.Err; err != nil && !errors.Is(err, framework.ErrNoNode) {
				return err
			}
			var data []byte
			var wanted bool
			if data, wanted, refusal = v.propose(n.read, decide); !wanted {
				break
			}
			if written, err = n.write(ctx, data); err != nil {
				return err
			}
		}
		return nil
	})
	if refusal != nil {
		err = &framework.Error{Op: spanUpdate, Path: v.path, Err: refusal}
	}
	return written, err
}

// propose returns the data that decide wants in place of what was read, if any.
func (v *Shared[T]) propose(read framework.Result, decide decision[T]) (data []byte, wanted bool, err error) {
	found, err := v.decode(read)
	if err != nil && !errors.Is(err, codec.ErrEmpty) {
		return nil, false, err
	}
	next, wanted, err := decide(found, err == nil)
	if wanted && err == nil {
		data, err = v.codec.Encode(next)
	}
	return data, wanted && err == nil, err
}

// decode gives the seed, with [codec.ErrEmpty], for a node that has no value.
func (v *Shared[T]) decode(read framework.Result) (cache.Node[T], error) {
	found := cache.Node[T]{Path: v.path, Stat: read.Stat, Value: v.seed}
	if read.Stat.Czxid == 0 {
		return found, codec.ErrEmpty
	}
	value, err := v.codec.Decode(read.Data)
	if err == nil {
		found.Value = value
	}
	return found, err
}

func (v *Shared[T]) remember(read framework.Result) {
	found, err := v.decode(read)
	v.mu.Lock()
	defer v.mu.Unlock()
	if err == nil && found.Stat.Mzxid > v.written.Stat.Mzxid {
		v.written = found
	}
}
