package main

import (
	"errors"
	"sync"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/recipes/cache"
)

// readsPerOp makes an operation of cache reads long enough to time.
const readsPerOp = 1000

type tree = cache.Cache[[]byte]

func openTree(t *ourTrial, opts ...cache.Option) (*tree, error) {
	c, err := cache.OpenTree(t.ctx, t.clients[0], t.Path, codec.Bytes(), opts...)
	if err != nil {
		return nil, err
	}
	t.after(c.Close)
	return c, expect("nodes cached", c.Len(), t.Nodes, nil)
}

// followTree opens the tree, with a subscriber that reports each later change.
func followTree(t *ourTrial, opts ...cache.Option) (*tree, <-chan struct{}, error) {
	var subscriber sync.WaitGroup
	t.after(func() error { subscriber.Wait(); return nil })
	c, err := openTree(t, opts...)
	if err != nil {
		return nil, nil, err
	}
	changes := make(chan struct{}, t.Count+1)
	subscriber.Go(func() {
		synced := false
		for event, err := range c.Events(t.ctx) {
			if err != nil {
				return
			}
			if synced && (event.Type == cache.Added || event.Type == cache.Changed) || !synced && event.Type == cache.Synced {
				synced = true
				select {
				case changes <- struct{}{}:
				default:
					t.cancel(errors.New("the cache reported more changes than were made"))
				}
			}
		}
	})
	return c, changes, receive(t.ctx, changes, 1)
}

func ourLoad(t *ourTrial) (ourOp, error) {
	return func(w *ourWorker) error {
		c, err := openTree(t)
		if err == nil {
			t.after(func() error { return checkLoaded(t, c) })
		}
		return err
	}, nil
}

// checkLoaded counts the cache's bytes, and has it show that it is watching.
func checkLoaded(t *ourTrial, c *tree) error {
	total := 0
	for _, node := range c.All() {
		total += len(node.Value)
	}
	last := t.node(t.Nodes - 1)
	stat, err := t.clients[0].Set(t.ctx, last, make([]byte, t.Size))
	if err := expect("bytes cached", total, t.Nodes*t.Size, err); err != nil {
		return err
	}
	return until(t.ctx, func() (bool, error) {
		node, _ := c.Get(last)
		return node.Stat.Version == stat.Version, nil
	})
}

// reads returns an operation that reads nodes from all over the tree.
func reads(t *ourTrial, c *tree) ourOp {
	paths := make([]string, readsPerOp)
	for i := range paths {
		paths[i] = t.node(i * t.Nodes / readsPerOp)
	}
	return func(*ourWorker) error {
		total := 0
		for _, path := range paths {
			node, _ := c.Get(path)
			total += len(node.Value)
		}
		return expect("bytes read", total, readsPerOp*t.Size, nil)
	}
}

func ourRead(t *ourTrial) (ourOp, error) {
	c, err := openTree(t)
	return reads(t, c), err
}

// ourReadInReload reads until the cache has found the Count changes it missed.
func ourReadInReload(t *ourTrial) (ourOp, error) {
	c, changes, err := followTree(t)
	read := reads(t, c)
	return func(w *ourWorker) error {
		for t.ctx.Err() == nil {
			w.begin()
			err := read(w)
			w.end()
			if err != nil || len(changes) == t.Count {
				return err
			}
		}
		return t.ctx.Err()
	}, err
}

// ourChange times from a second client's write until the subscriber has it.
func ourChange(t *ourTrial) (ourOp, error) {
	_, changes, err := followTree(t)
	last, value := t.node(t.Nodes-1), make([]byte, t.Size)
	return func(*ourWorker) error {
		if _, err := t.clients[1].Set(t.ctx, last, value); err != nil {
			return err
		}
		return receive(t.ctx, changes, 1)
	}, err
}

// ourChild is like ourChange, for a new child of the root.
func ourChild(opts ...cache.Option) func(*ourTrial) (ourOp, error) {
	return func(t *ourTrial) (ourOp, error) {
		c, changes, err := followTree(t, opts...)
		path, value := t.Path+"/new", make([]byte, t.Size)
		return func(w *ourWorker) error {
			if _, err := t.clients[1].Create(t.ctx, path, value); err != nil {
				return err
			}
			if err := receive(t.ctx, changes, 1); err != nil {
				return err
			}
			w.end()
			if err := t.clients[1].Delete(t.ctx, path); err != nil {
				return err
			}
			return until(t.ctx, func() (bool, error) { return c.Len() == t.Nodes, nil })
		}, err
	}
}

// ourFollow waits for the Count changes that the benchmark makes.
func ourFollow(t *ourTrial) (ourOp, error) {
	_, changes, err := followTree(t)
	return func(*ourWorker) error { return receive(t.ctx, changes, t.Count) }, err
}
