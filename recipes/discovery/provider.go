package discovery

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/cache"
)

// A Provider keeps the instances of one service in memory, and chooses among
// them. It does the work of Curator's ServiceCache and ServiceProvider, and is
// safe for many goroutines. All readers share its instances' payloads and its
// listings, and must not change them.
type Provider[T any] struct {
	picker picker[T]
	folder string
	nodes  *cache.Cache[parsed[T]]
	loaded chan struct{}
	done   chan struct{}
	err    error // why it has stopped; set before done

	mu      sync.Mutex
	listing Listing[T]
	changed chan struct{}
}

// parsed lets a node that is no instance into the cache, which would otherwise
// go on offering what the node held before.
type parsed[T any] struct {
	instance Instance[T]
	err      error
}

// Watch returns a provider for a service, which need not exist yet, once it has
// loaded. The context bounds this call alone.
func (r *Registry[T]) Watch(ctx context.Context, name string, opts ...Option) (*Provider[T], error) {
	p, err := r.StartWatch(name, opts...)
	if err != nil {
		return nil, err
	}
	ctx, span := r.trace(ctx, spanWatch, p.folder)
	err = p.Wait(ctx)
	telemetry.End(span, err)
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// StartWatch is Watch, but returns at once, for a service that must start while
// ZooKeeper is down. The provider has no instances until it has loaded.
func (r *Registry[T]) StartWatch(name string, opts ...Option) (*Provider[T], error) {
	folder, err := r.folder(name)
	cfg, optErr := newConfig(opts)
	if err := errors.Join(err, optErr); err != nil {
		return nil, &framework.Error{Op: "watch service", Path: r.base, Err: err}
	}
	nodes, err := cache.NewChildren(r.client, folder, codec.New(nil, func(data []byte) (parsed[T], error) {
		in, err := decode[T](data)
		return parsed[T]{in, err}, nil
	}), cache.WithName("discovery"))
	if err != nil {
		return nil, err
	}
	p := &Provider[T]{
		folder: folder, nodes: nodes,
		loaded: make(chan struct{}), done: make(chan struct{}), changed: make(chan struct{}),
	}
	p.picker.init(cfg, fmt.Errorf("service %q: %w", name, ErrNoInstance))
	go func() {
		defer close(p.done)
		for p.err == nil {
			p.err = p.refresh(r.client.Context())
		}
	}()
	return p, nil
}

// refresh publishes the present instances, and returns once they have changed.
// It subscribes anew each time, so that a burst of changes is one.
func (p *Provider[T]) refresh(ctx context.Context) error {
	var listing Listing[T]
	published := false
	for event, err := range p.nodes.Events(ctx) {
		switch node := event.New.Value; {
		case err != nil:
			return err
		case event.Type == cache.Synced, event.Type == cache.Stale:
			if !published {
				p.publish(listing)
			}
			published = true
		case published, event.Type != cache.Added && event.Type != cache.Failed:
			return nil
		case event.Type == cache.Failed:
			listing.Unreadable = append(listing.Unreadable, event.Err)
		default:
			listing.add(event.Path, node.instance, node.err)
		}
	}
	return nil
}

func (p *Provider[T]) publish(listing Listing[T]) {
	listing.sort()
	p.picker.offer(listing.Enabled)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listing = listing
	close(p.changed)
	p.changed = make(chan struct{})
	select {
	case <-p.loaded:
	default:
		close(p.loaded)
	}
}

// Wait returns once the provider has loaded or, after an outage, has caught up.
// A service that may not be listed gives [framework.ErrNoAuth].
func (p *Provider[T]) Wait(ctx context.Context) error {
	if err := p.nodes.Wait(ctx); err != nil {
		return err
	}
	select {
	case <-p.loaded: // It follows from memory.
		folder, _ := p.nodes.Get(p.folder)
		return folder.Err
	case <-p.done:
		return p.err
	}
}

// Listing returns the instances as last seen, those marked down included.
func (p *Provider[T]) Listing() Listing[T] {
	listing, _ := p.latest()
	return listing
}

func (p *Provider[T]) latest() (Listing[T], <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listing, p.changed
}

// Listings yields the Listing once loaded and after each change, until ctx ends
// or the provider or its client is closed. A slow loop skips to the latest, and
// delays nobody.
func (p *Provider[T]) Listings(ctx context.Context) iter.Seq[Listing[T]] {
	return func(yield func(Listing[T]) bool) {
		var next <-chan struct{} = p.loaded
		for {
			select {
			case <-next:
			case <-p.done:
				return
			case <-ctx.Done():
				return
			}
			var listing Listing[T]
			if listing, next = p.latest(); !yield(listing) {
				return
			}
		}
	}
}

// Stale reports whether the provider has yet to load or has lost touch.
func (p *Provider[T]) Stale() bool { return p.nodes.Stale() }

// Close stops following the service. The last instances can still be picked. It may be called again.
func (p *Provider[T]) Close() error {
	err := p.nodes.Close()
	<-p.done
	return err
}
