package queue

import (
	"fmt"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// An Option changes a queue.
type Option func(*config)

type config struct {
	path, locks string
	layout      layout
	name        string
	bound       int
	bounded     bool
}

// WithLockPath names the folder that holds the claims. All consumers of a queue
// must use the same one, Curator's through lockPath, and no other queue may. The
// default is the queue's path with "-locks" after it.
func WithLockPath(path string) Option { return func(c *config) { c.locks = path } }

// WithBound makes a put wait while it would take the queue over n nodes, claimed
// ones included. The bound is exact among the producers that have it.
func WithBound(n int) Option { return func(c *config) { c.bound, c.bounded = n, true } }

// WithName labels the queue's spans and metrics. Keep to a few short names.
func WithName(name string) Option { return func(c *config) { c.name = name } }

func (c *config) validate() error {
	if err := framework.ValidatePath(c.path); err != nil {
		return err
	}
	if err := framework.ValidatePath(c.locks); err != nil {
		return fmt.Errorf("the lock path: %w", err)
	}
	switch {
	case c.locks == c.path:
		return errs.Invalid("the lock path is the queue's own")
	case c.bounded && c.bound < 1:
		return errs.Invalid("the bound must be at least 1")
	}
	return nil
}

func (c *config) item(name string) string { return framework.Join(c.path, name) }
func (c *config) lock(name string) string { return framework.Join(c.locks, name) }

// uniqueOp creates an ephemeral node that settles its transaction if the reply
// is lost. It is among the locks, where Curator never looks.
func (c *config) uniqueOp(name string) framework.Op {
	return framework.CreateOp(c.lock(name), nil, framework.Protected(), framework.Ephemeral(), framework.Parents())
}
