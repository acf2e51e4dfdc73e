package framework

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/internal/errutil"
)

// A Hold is a lock, a lease or a term of leadership that this process has. Its
// context ends before ZooKeeper can grant its place to another client, unless
// the process is paused or an operator deletes its node; the [Fence] covers those.
type Hold struct {
	core    *core
	session *session // nil if it is made of parts
	parts   []*Hold
	nodes   []string // as the server knows them
	token   int64
	ctx     context.Context
	cancel  context.CancelCauseFunc
	release func(ctx context.Context, lost error) error
	writes  atomic.Int32 // under its fence, that may yet be applied

	mu         sync.Mutex
	released   bool
	dependants []*context.CancelCauseFunc
}

// The reasons for a loss that have no exported error.
var (
	errLeaseLapsed = fmt.Errorf("%w that could confirm the session", ErrConnectionLost)
	errNodeDeleted = errors.New("its node was deleted")
)

// lossError is an ErrHoldLost with its reason.
type lossError struct{ reason error }

func lostBecause(reason error) error {
	if errors.Is(reason, ErrHoldLost) {
		return reason
	}
	return &lossError{reason}
}

func (e *lossError) Error() string   { return ErrHoldLost.Error() + ": " + e.reason.Error() }
func (e *lossError) Unwrap() []error { return []error{ErrHoldLost, e.reason} }

// Context ends when the hold does. [context.Cause] is then [ErrReleased], or
// [ErrHoldLost] with the reason. It keeps the values of the context that the
// hold was acquired with.
func (h *Hold) Context() context.Context { return h.ctx }

// Fence guards writes made under the hold.
func (h *Hold) Fence() Fence { return Fence{h} }

// Release gives the hold up. Call it even after a loss: if the session lives,
// the next in line waits until then. During an outage it returns promptly, and
// the client finishes the delete.
//
// It returns [ErrHoldLost] if the hold had already ended. Later calls do nothing.
func (h *Hold) Release() error { return h.ReleaseContext(context.Background()) }

// ReleaseContext is Release, but waits for the delete no longer than ctx allows.
func (h *Hold) ReleaseContext(ctx context.Context) error {
	lost, err := h.giveUp(ctx)
	return errors.Join(lost, err)
}

func (h *Hold) giveUp(ctx context.Context) (lost, err error) {
	h.mu.Lock()
	again := h.released
	h.released = true
	h.mu.Unlock()
	if again {
		return nil, nil
	}
	if lost = h.check(); lost != nil {
		h.end(lost)
	} else {
		h.end(ErrReleased)
	}
	return lost, h.release(ctx, lost)
}

// Do runs fn under the hold and releases it when fn has returned or panicked.
// The context given to fn ends with the hold or with ctx. Do returns fn's
// error, joined with [ErrHoldLost] if the hold ended while fn ran. If it had
// ended before, fn does not run and the error is the bare reason.
func (h *Hold) Do(ctx context.Context, fn func(ctx context.Context, fence Fence) error) (err error) {
	defer h.core.busy(&h.core.work, &h.core.running)()
	if loss, ok := errors.AsType[*lossError](h.check()); ok {
		_, _ = h.giveUp(ctx)
		return fmt.Errorf("the hold ended before its work began: %w", loss.reason)
	}
	defer func() {
		// A delete that the server refuses is logged; the work itself is done.
		if lost, _ := h.giveUp(ctx); lost != nil && !errors.Is(err, ErrHoldLost) {
			err = errors.Join(lost, err)
		}
	}()
	work, cancel := context.WithCancelCause(h.adopt(ctx))
	h.notify(&cancel)
	return fn(work, h.Fence())
}

// adopt makes the hold's span the parent of work under ctx.
func (h *Hold) adopt(ctx context.Context) context.Context {
	return trace.ContextWithSpan(ctx, trace.SpanFromContext(h.ctx))
}

// Compose returns a hold that stands on others, for a recipe that joins or
// shares them. It ends when any of them does, and its fence checks them all.
// Releasing it only calls release. Its token is their highest, which is not in
// order with the other holders of any one part: a store needs that part's own.
func Compose(ctx context.Context, release func(context.Context) error, first *Hold, others ...*Hold) *Hold {
	h := &Hold{core: first.core, parts: append([]*Hold{first}, others...)}
	h.ctx, h.cancel = context.WithCancelCause(context.WithoutCancel(first.adopt(ctx)))
	end := context.CancelCauseFunc(func(cause error) { h.end(lostBecause(cause)) })
	h.release = func(ctx context.Context, _ error) error {
		for _, part := range h.parts {
			part.unnotify(&end)
		}
		return errutil.Except(release(ctx), ErrHoldLost)
	}
	for _, part := range h.parts {
		h.nodes, h.token = append(h.nodes, part.nodes...), max(h.token, part.token)
	}
	for _, part := range h.parts {
		part.notify(&end)
	}
	return h
}

// check returns ErrHoldLost if the hold has ended. It reads the clock itself:
// after a pause, the lease's timer may be yet to run.
func (h *Hold) check() error {
	if h.ctx.Err() != nil {
		return lostBecause(context.Cause(h.ctx))
	}
	for _, part := range h.parts {
		if err := part.check(); err != nil {
			return err
		}
	}
	if h.session != nil {
		if live, _ := h.session.driver.Live(); !live {
			h.end(lostBecause(errLeaseLapsed))
			return lostBecause(context.Cause(h.ctx))
		}
	}
	return nil
}

func (h *Hold) countWrites(delta int32) {
	h.writes.Add(delta)
	for _, part := range h.parts {
		part.countWrites(delta)
	}
}

// notify has cancel called as the hold ends, and not some time after.
func (h *Hold) notify(cancel *context.CancelCauseFunc) {
	h.mu.Lock()
	ended := h.ctx.Err() != nil
	if !ended {
		h.dependants = append(h.dependants, cancel)
	}
	h.mu.Unlock()
	if ended {
		(*cancel)(context.Cause(h.ctx))
	}
}

func (h *Hold) unnotify(cancel *context.CancelCauseFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dependants = slices.DeleteFunc(h.dependants, func(other *context.CancelCauseFunc) bool { return other == cancel })
}

func (h *Hold) end(cause error) {
	h.mu.Lock()
	h.cancel(cause)
	dependants := h.dependants
	h.dependants = nil
	h.mu.Unlock()
	for _, cancel := range dependants {
		(*cancel)(context.Cause(h.ctx))
	}
}

// nodeDeleted ends whichever hold owns the node.
func (h *Hold) nodeDeleted(path string) {
	for _, part := range h.parts {
		part.nodeDeleted(path)
	}
	if h.session != nil && slices.Contains(h.nodes, path) {
		h.end(lostBecause(errNodeDeleted))
	}
}
