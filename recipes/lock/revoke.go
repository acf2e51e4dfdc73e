package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/errs"
	"github.com/docent-go/docent/recipes/internal/line"
)

// ErrRevoked is why a Revocable context ends when somebody asks for the lock.
var ErrRevoked = errors.New("asked to give the lock up")

// revokeMessage is what Curator's Revoker writes.
const revokeMessage = "__REVOKE__"

// Revoke asks those who hold the lock now to give it up, and returns how many
// it asked. It does not wait, and a holder is free to go on. The request
// replaces the data of the holder's node.
func (f folder) Revoke(ctx context.Context) (asked int, err error) {
	contenders, err := f.Contenders(ctx)
	if err != nil {
		return 0, err
	}
	for _, contender := range contenders {
		if !contender.Holds {
			break
		}
		// The node's name is never used again, so asking twice is harmless.
		for again := true; again; again = errors.Is(err, framework.ErrUnknownOutcome) && ctx.Err() == nil {
			_, err = f.client.Set(ctx, framework.Join(f.path, contender.Node), []byte(revokeMessage))
		}
		if err == nil {
			asked++
		} else if errs.ExceptMissing(err) != nil {
			return asked, err
		}
	}
	return asked, nil
}

// Revocable returns a context for the holder whose fence this is. It ends with
// ctx or the hold, and with the cause [ErrRevoked] once Revoke or Curator's
// Revoker has asked for the lock, even before this call. The lock stays held
// until it is released. If requests cannot be watched for, that error is the
// cause. Call stop when the work is done.
func (f folder) Revocable(ctx context.Context, fence framework.Fence) (_ context.Context, stop context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(fence.Context(), func() { cancel(context.Cause(fence.Context())) })
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := f.awaitRevoke(telemetry.Quiet(ctx), fence)
		if fence.Context().Err() != nil {
			err = context.Cause(fence.Context())
		}
		cancel(err)
	}()
	return ctx, func() {
		detach()
		cancel(nil)
		<-done
	}
}

func (f folder) awaitRevoke(ctx context.Context, fence framework.Fence) error {
	return f.client.InSession(ctx, func(ctx context.Context, s *framework.Session) error {
		own, err := f.nodeOf(ctx, s, fence)
		if err != nil {
			return err
		}
		w := s.NewWatcher()
		defer w.Close()
		for {
			data, _, err := w.Get(ctx, own)
			switch {
			case errors.Is(err, framework.ErrNoNode):
				return fmt.Errorf("%w: %w", framework.ErrHoldLost, err)
			case err != nil:
				return err
			case string(data) == revokeMessage:
				return ErrRevoked
			}
			if _, err := w.Next(ctx); err != nil {
				return err
			}
		}
	})
}

// nodeOf finds a holder's node by its token.
func (f folder) nodeOf(ctx context.Context, s *framework.Session, fence framework.Fence) (string, error) {
	children, _, err := s.Children(ctx, f.path)
	if errs.ExceptMissing(err) != nil {
		return "", err
	}
	var reads []framework.Op
	for _, name := range line.Order(children) {
		reads = append(reads, framework.GetOp(framework.Join(f.path, name.Node)))
	}
	nodes, err := s.Read(ctx, reads...)
	if err != nil {
		return "", err
	}
	own := slices.IndexFunc(nodes, func(node framework.Result) bool { return node.Err == nil && node.Stat.Czxid == fence.Token() })
	if own < 0 {
		return "", fmt.Errorf("%w: no holder of %s has this fence", framework.ErrHoldLost, f.path)
	}
	return nodes[own].Path, nil
}
