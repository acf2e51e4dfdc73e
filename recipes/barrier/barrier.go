package barrier

import (
	"context"
	"errors"
	"fmt"

	"github.com/docent-go/docent/framework"
)

// A Barrier holds back all who wait at it, from Set until Lift. It outlives
// the process that set it. Curator calls it DistributedBarrier. It is safe for
// many goroutines.
type Barrier struct{ site }

// New returns the barrier at path. It sends no request.
func New(c *framework.Client, path string, opts ...Option) *Barrier {
	return &Barrier{newSite(c, "barrier", path, 1, opts)}
}

// Set closes the barrier, if it is not closed already.
func (b *Barrier) Set(ctx context.Context) error {
	return b.call(ctx, spanSet, func(ctx context.Context) error {
		_, err := b.client.Create(ctx, b.path, nil, framework.ContainerParents())
		return b.settle(ctx, except(err, framework.ErrNodeExists), true)
	})
}

// Lift opens the barrier, if it is not open already.
func (b *Barrier) Lift(ctx context.Context) error {
	return b.call(ctx, spanLift, func(ctx context.Context) error {
		return b.settle(ctx, except(b.client.Delete(ctx, b.path), framework.ErrNoNode), false)
	})
}

// settle forgives a lost reply if the barrier stands as wanted, whoever did it.
func (b *Barrier) settle(ctx context.Context, err error, wantSet bool) error {
	if errors.Is(err, framework.ErrUnknownOutcome) {
		switch set, _, readErr := b.client.Exists(ctx, b.path); {
		case readErr != nil:
			return fmt.Errorf("%w: %w", framework.ErrUnknownOutcome, readErr)
		case set == wantSet:
			return nil
		}
	}
	return err
}

// Wait blocks until the barrier is lifted, however briefly, or ctx ends. A
// barrier that nobody has set counts as lifted.
func (b *Barrier) Wait(ctx context.Context) error {
	var met int64 // the Czxid of the node that first held us back
	wait := func(ctx context.Context, s *framework.Session) error {
		w := s.NewWatcher()
		defer w.Close()
		for synced := false; ; {
			_, stat, err := w.Get(ctx, b.path)
			switch {
			case errors.Is(err, framework.ErrNoNode) && met == 0 && !synced:
				// Our server may be yet to hear of a Set that has returned elsewhere.
				synced, err = true, s.Sync(ctx, b.path)
			case err != nil, met != 0 && stat.Czxid != met:
				return except(err, framework.ErrNoNode)
			default:
				met = stat.Czxid
				var events []framework.Event
				if events, err = w.Next(ctx); happened(events, framework.NodeDeleted, b.path) {
					return nil
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return b.call(ctx, spanWait, func(ctx context.Context) error { return b.client.InSession(ctx, wait) })
}

func happened(events []framework.Event, kind framework.EventType, path string) bool {
	for _, event := range events {
		if event.Type == kind && event.Path == path {
			return true
		}
	}
	return false
}
