package barrier

import (
	"context"
	"errors"
	"fmt"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/errutil"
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
		return b.settle(ctx, errutil.Except(err, framework.ErrNodeExists), true)
	})
}

// Lift opens the barrier, if it is not open already.
func (b *Barrier) Lift(ctx context.Context) error {
	return b.call(ctx, spanLift, func(ctx context.Context) error {
		return b.settle(ctx, errutil.Except(b.client.Delete(ctx, b.path), framework.ErrNoNode), false)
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
		for {
			// The check goes through the quorum, so the read sees every Lift and Set that has returned.
			seen, err := look(ctx, s, framework.CheckOp(b.path), framework.GetOp(b.path).Watch(w))
			if err != nil {
				return err
			}
			born := seen[1].Stat.Czxid
			if born == 0 || met != 0 && born != met {
				return nil
			}
			met = born
			if events, err := w.Next(ctx); err != nil || happened(events, framework.NodeDeleted, b.path) {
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
