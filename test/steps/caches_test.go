package steps

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
)

// values are nodes' values by path.
type values = map[string]string

// A follower starts following /tree, and returns what it shows and how to stop it.
type follower func(a *actor) (view func() values, stop func(), err error)

func caches() (all []scenario) {
	for mode, opts := range map[string][]cache.Option{"one-shot": nil, "recursive": {cache.WithRecursiveWatch()}} {
		all = append(all,
			following("tree cache "+mode, values{"/tree": "", "/tree/a": "3", "/tree/c": "", "/tree/c/d": "2"},
				cached(cache.OpenTree[string], "/tree", opts)),
			following("children cache "+mode, values{"/tree/a": "3", "/tree/c": ""}, cached(cache.OpenChildren[string], "/tree", opts)),
			following("node cache "+mode, values{"/tree/c/d": "2"}, cached(cache.OpenNode[string], "/tree/c/d", opts)),
			following("node subscription "+mode, values{"/tree/a": "3"}, func(a *actor) (func() values, func(), error) {
				return subscribe(a, func(s string) string { return s }, func(ctx context.Context) iter.Seq2[cache.Event[string], error] {
					return cache.WatchNode(ctx, a.Client, "/tree/a", codec.String(), opts...)
				})
			}))
	}
	all = append(all, following("children subscription", values{"/tree": "a c"}, func(a *actor) (func() values, func(), error) {
		return subscribe(a, func(names []string) string { return strings.Join(names, " ") },
			func(ctx context.Context) iter.Seq2[cache.Event[[]string], error] {
				return cache.WatchChildren(ctx, a.Client, "/tree")
			})
	}))
	slices.SortFunc(all, func(a, b scenario) int { return strings.Compare(a.name, b.name) })
	return all
}

// following checks that a follower ends up showing want, after the rival has
// made, changed, replaced and deleted nodes.
func following(name string, want values, follow follower) scenario {
	return scenario{name, func(r *run) {
		r.keep("/tree", "/tree/a", "/tree/c", "/tree/c/d")
		w := r.rival
		put := func(path, value string) { w.ok(errOf(w.Put(w.ctx, path, []byte(value)))) }
		check := func(a *actor, written <-chan struct{}) {
			view, stop, err := follow(a)
			if !a.ok(err) {
				return
			}
			defer stop()
			<-written
			converges(r, want, func() values {
				if strings.Contains(name, "subscription") && a.suffered(cancellation) {
					return want // It has ended with its context.
				}
				return view()
			}, a)
		}
		put("/tree/a", "1")
		put("/tree/b", "1")
		written := make(chan struct{})
		staggered(func() { check(r.victim, written) }, func() {
			defer close(written)
			put("/tree/a", "2")
			put("/tree/c/d", "1")
			pause(1)
			w.ok(w.Delete(w.ctx, "/tree/b"))
			w.ok(errOf(w.Txn(w.ctx, framework.DeleteOp("/tree/a"), framework.CreateOp("/tree/a", []byte("3")))))
			put("/tree/c/d", "2")
		})
		r.afterwards(func(fresh *actor) { check(fresh, written) })
	}}
}

type opener func(context.Context, *framework.Client, string, codec.Codec[string], ...cache.Option) (*cache.Cache[string], error)

// cached shows a cache's contents, once its events add up to the same.
func cached(open opener, path string, opts []cache.Option) follower {
	return func(a *actor) (func() values, func(), error) {
		c, err := open(a.ctx, a.Client, path, codec.String(), opts...)
		if err != nil {
			return nil, nil, err
		}
		told, stop, _ := subscribe(a, func(s string) string { return s }, func(ctx context.Context) iter.Seq2[cache.Event[string], error] {
			return c.Events(ctx)
		})
		view := func() values {
			held := values{}
			for path, node := range c.All() {
				held[path] = node.Value
			}
			if c.Stale() || !maps.Equal(held, told()) && !a.suffered(cancellation) {
				held["stale, or at odds with its events"] = ""
			}
			return held
		}
		return view, func() { stop(); a.ok(c.Close()) }, nil
	}
}

// subscribe adds up events, and checks that each follows from those before.
func subscribe[T any](a *actor, show func(T) string, events func(context.Context) iter.Seq2[cache.Event[T], error]) (func() values, func(), error) {
	ctx, cancel := context.WithCancel(a.ctx)
	var mu sync.Mutex
	var wg sync.WaitGroup
	told := values{}
	wg.Go(func() {
		for e, err := range events(ctx) {
			if err != nil {
				if ctx.Err() == nil {
					a.ok(err)
				}
				return
			}
			mu.Lock()
			old, known := told[e.Path]
			switch e.Type {
			case cache.Added:
				assert.False(a.run, known, "%s was added twice", e.Path)
				told[e.Path] = show(e.New.Value)
			case cache.Changed, cache.Removed:
				assert.True(a.run, known && old == show(e.Old.Value), "%v of %s does not follow from %q", e.Type, e.Path, old)
				if told[e.Path] = show(e.New.Value); e.Type == cache.Removed {
					delete(told, e.Path)
				}
			case cache.Failed:
				a.run.Errorf("%s failed: %v", e.Path, e.Err)
			case cache.Synced, cache.Stale:
			}
			mu.Unlock()
		}
	})
	view := func() values {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(told)
	}
	return view, func() { cancel(); wg.Wait() }, nil
}
