package framework

import (
	"context"

	"github.com/docent-go/docent/internal/wire"
)

// A Fence lets a store refuse the writes of a holder that has been replaced,
// even one that was paused and does not know it. Pass it to any single write as
// an option, put [Fence.Check] in a transaction, or give [Fence.Token] to
// another store. A refused write gives [ErrHoldLost].
type Fence struct {
	hold *Hold
}

var errZeroFence = invalid("the zero Fence guards nothing")

// NewFence returns a fence for a unit test. It has no node, and passes until ctx ends.
func NewFence(ctx context.Context, token int64) Fence {
	return Fence{&Hold{ctx: ctx, token: token}}
}

// Token rises from each exclusive holder of a lock to the next. A store should
// keep the highest that it has seen, and refuse lower ones.
func (f Fence) Token() int64 {
	if f.hold == nil {
		return 0
	}
	return f.hold.token
}

// Context ends with the hold alone, so it suits work that should outlast a
// cancelled request.
func (f Fence) Context() context.Context {
	if f.hold == nil {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(errZeroFence)
		return ctx
	}
	return f.hold.ctx
}

// Err is nil while the hold lasts, and then [ErrHoldLost]. Unlike the context,
// it is right at once when a paused process wakes.
func (f Fence) Err() error {
	if f.hold == nil {
		return errZeroFence
	}
	return f.hold.check()
}

// Check is the step that makes a transaction fail once the hold is gone.
func (f Fence) Check() Op { return writeOp(wire.OpCheck, "", nil, []WriteOption{f}, optFence) }

func (f Fence) apply(o *writeOptions) { o.flags, o.hold = o.flags|optFence, f.hold }
