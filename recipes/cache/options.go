package cache

import (
	"math"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// A shape is what a cache holds. It labels spans and metrics.
type shape string

const (
	wholeTree  shape = "tree"
	children   shape = "children"
	oneNode    shape = "node"
	childNames shape = "names" // one node, whose value is the names of its children
)

type config struct {
	shape       shape
	root        string
	depth       int
	keep        func(path string) bool
	name        string
	requireRoot bool
	recursive   bool
	sizes       roundSizes
}

// An Option changes what a cache holds, or how it watches.
type Option func(*config) error

func newConfig(shape shape, root string, opts []Option) (config, error) {
	cfg := config{shape: shape, root: root, sizes: roundSizes{few: 16, most: 4096}}
	switch shape {
	case wholeTree:
		cfg.depth = math.MaxInt
	case children:
		cfg.depth = 1
	}
	for _, opt := range opts {
		if err := opt(&cfg); err != nil {
			return cfg, err
		}
	}
	return cfg, framework.ValidatePath(root)
}

// WithDepth limits a tree to so many levels below its root. Zero is the root alone.
func WithDepth(levels int) Option {
	return func(cfg *config) error {
		if cfg.shape != wholeTree {
			return errs.Invalid("only a tree takes a depth")
		}
		if levels < 0 {
			return errs.Invalid("the depth is negative")
		}
		cfg.depth = levels
		return nil
	}
}

// WithFilter leaves out each node below the root for whose full path keep is
// false, and all below that node. They are never read. keep must give the same
// answer each time. If it panics, the cache ends with an error.
func WithFilter(keep func(path string) bool) Option {
	return func(cfg *config) error {
		if cfg.shape != wholeTree && cfg.shape != children {
			return errs.Invalid("a single node takes no filter")
		}
		if keep == nil {
			return errs.Invalid("the filter is nil")
		}
		cfg.keep = keep
		return nil
	}
}

// WithRequiredRoot fails the first load if the root is missing or cannot be
// read, as with [framework.ErrNoNode]. After that the root may come and go.
func WithRequiredRoot() Option {
	return func(cfg *config) error {
		cfg.requireRoot = true
		return nil
	}
}

// WithName labels the cache's spans and metrics. Use a few fixed names, not paths.
func WithName(name string) Option {
	return func(cfg *config) error {
		cfg.name = name
		return nil
	}
}

// WithRecursiveWatch uses one persistent recursive watch in place of two
// one-shot watches a node. That spares the server memory, and a new node costs
// no listing of its folder. But every reconnection reloads the cache, and every
// write below the root sends a notification, whatever the depth and the filter.
func WithRecursiveWatch() Option {
	return func(cfg *config) error {
		if cfg.shape == childNames {
			return errs.Invalid("a list of children takes no recursive watch")
		}
		cfg.recursive = true
		return nil
	}
}
