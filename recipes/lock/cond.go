package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/errs"
	"github.com/docent-go/docent/recipes/internal/line"
)

// Cond is a condition variable: holders of a [Mutex] wait on it until another
// has changed what the mutex guards. Waiters wake in order of arrival.
//
// No wake-up is lost. A waiter uses its signal up only when it releases the
// mutex again; if it is cancelled or dies before that, the signal goes to the
// next that was waiting. The price is that a waiter may wake without cause, as
// after a lost session, so always test the condition again.
type Cond struct {
	mutex *Mutex
	path  string
}

const (
	spanCondWait      = "cond.wait"
	spanCondSignal    = "cond.signal"
	spanCondBroadcast = "cond.broadcast"

	sleeperMarker = "wait-"
)

// NewCond returns the condition at path, which must be outside m's folder. A
// mutex can have several. It sends no request.
func NewCond(m *Mutex, path string) *Cond { return &Cond{m, path} }

// When runs fn under the mutex, as [Mutex.Do] does, as soon as ready is true.
// It calls ready under the mutex too: at once, and after each wake-up. If
// either fails or panics, the signal goes to the next waiter.
func (c *Cond) When(ctx context.Context, ready func(ctx context.Context) (bool, error), fn func(ctx context.Context, fence framework.Fence) error) error {
	if err := c.validate(); err != nil {
		return &framework.Error{Op: "wait cond", Path: c.path, Err: err}
	}
	hold, err := c.mutex.Acquire(ctx)
	for err == nil {
		var ok bool
		if ok, err = evaluate(ctx, hold, ready); ok {
			return hold.Do(ctx, func(ctx context.Context, fence framework.Fence) error {
				return passOnFailure(hold, func() error { return fn(ctx, fence) })
			})
		}
		if err == nil {
			hold, err = c.Wait(ctx, hold)
		}
	}
	return err
}

// evaluate calls ready, and releases the hold if that fails or panics.
func evaluate(ctx context.Context, hold *framework.Hold, ready func(context.Context) (bool, error)) (bool, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(hold.Context(), func() { cancel(context.Cause(hold.Context())) })()
	answered := false
	defer func() {
		if !answered {
			passOn(ctx, hold)
		}
	}()
	ok, err := ready(ctx)
	if err != nil {
		if hold.Context().Err() == nil {
			return false, err
		}
		ok = false // Wait takes the mutex again.
	}
	answered = true
	return ok, nil
}

// Wait releases hold, which must be of the mutex, waits for a signal, and
// returns a new hold. No signal sent under the mutex can fall between the
// release and the wait. If Wait fails, the mutex is not held.
func (c *Cond) Wait(ctx context.Context, hold *framework.Hold) (*framework.Hold, error) {
	var asleep *sleeper
	err := c.traced(ctx, spanCondWait, func(ctx context.Context) (err error) {
		if asleep, err = c.lieDown(ctx, hold); err != nil {
			return err
		}
		return asleep.sleep(ctx, c.mutex.client.ShuttingDown())
	})
	if asleep == nil && hold != nil {
		passOn(ctx, hold)
	}
	if err != nil && !missedSignals(err) {
		asleep.leave(ctx)
		return nil, err
	}
	next, err := c.mutex.Acquire(ctx)
	if err != nil {
		asleep.leave(ctx)
		return nil, err
	}
	if asleep == nil {
		return next, nil
	}
	return asleep.awake(ctx, next), nil
}

// missedSignals reports whether err leaves a waiter unsure, so that it must wake and look.
func missedSignals(err error) bool {
	return errors.Is(err, framework.ErrSessionLost) || errors.Is(err, framework.ErrHoldLost) || errors.Is(err, errSleeperDeleted)
}

// lieDown joins the waiters, and only then releases the mutex.
func (c *Cond) lieDown(ctx context.Context, hold *framework.Hold) (*sleeper, error) {
	if hold == nil {
		return nil, fmt.Errorf("%w: the hold is nil", framework.ErrInvalidArgument)
	}
	s, err := c.mutex.client.Session(ctx)
	if err != nil {
		return nil, err
	}
	node, err := s.Create(ctx, framework.Join(c.path, sleeperMarker), nil, hold.Fence(),
		framework.Ephemeral(), framework.Sequential(), framework.Protected(), framework.ContainerParents())
	if err != nil {
		return nil, err
	}
	_ = hold.ReleaseContext(ctx) // Even if it has just been lost, the node was made under it.
	asleep := &sleeper{session: s, folder: c.path, node: node}
	if asleep.number, _ = line.NumberAfter(sleeperMarker, node); line.Exhausted(asleep.number) {
		return asleep, ErrExhausted
	}
	return asleep, nil
}

// Signal wakes the longest waiter that has no signal yet, if there is one. Call
// it under the mutex, or after changing something under it.
func (c *Cond) Signal(ctx context.Context) error {
	return c.notify(ctx, spanCondSignal, (*signals).addOne)
}

// Broadcast is Signal for all who wait now.
func (c *Cond) Broadcast(ctx context.Context) error {
	return c.notify(ctx, spanCondBroadcast, (*signals).addAll)
}

func (c *Cond) notify(ctx context.Context, span string, add func(sig *signals, newest int32, waiters int)) error {
	send := func(ctx context.Context, s *framework.Session) error {
		results, err := s.Pipeline(ctx, framework.ChildrenOp(c.path), framework.GetOp(c.path))
		if err == nil {
			err = errors.Join(results[0].Err, results[1].Err)
		}
		if err != nil {
			return errs.ExceptMissing(err)
		}
		sig, err := decodeSignals(results[1].Data)
		waiters := line.InSequence(sleeperMarker, results[0].Children)
		if err != nil || len(waiters) == 0 {
			return err
		}
		newest := waiters[len(waiters)-1]
		number, _ := line.NumberAfter(sleeperMarker, newest)
		add(&sig, number, len(waiters))
		// The check shows that this is still the folder that was read.
		_, err = s.Txn(ctx, framework.CheckOp(framework.Join(c.path, newest)), sig.writeOp(c.path, results[1].Stat))
		return err
	}
	return c.traced(ctx, span, func(ctx context.Context) error {
		for {
			// A signal sent twice costs at most a wake-up without cause.
			err := c.mutex.client.InSession(ctx, send)
			if !raced(err) || ctx.Err() != nil && errors.Is(err, framework.ErrUnknownOutcome) {
				return err
			}
		}
	})
}

// raced reports whether a write should be worked out again from a new read.
func raced(err error) bool {
	return slices.ContainsFunc([]error{framework.ErrBadVersion, framework.ErrNoNode, framework.ErrUnknownOutcome},
		func(target error) bool { return errors.Is(err, target) })
}

func (c *Cond) validate() error {
	if strings.HasPrefix(c.path+"/", framework.Join(c.mutex.path, "")) {
		return fmt.Errorf("%w: a condition must be outside the folder of its mutex, %s", framework.ErrInvalidArgument, c.mutex.path)
	}
	return framework.ValidatePath(c.path)
}

func (c *Cond) traced(ctx context.Context, span string, fn func(context.Context) error) error {
	return c.mutex.traced(ctx, span, c.path, func(ctx context.Context) error {
		if err := c.validate(); err != nil {
			return err
		}
		return fn(ctx)
	})
}

// traced runs one call of a recipe that is built on m. span is "recipe.verb".
func (m *Mutex) traced(ctx context.Context, span, path string, fn func(context.Context) error) error {
	kind, verb, _ := strings.Cut(span, ".")
	ctx, started := telemetry.From(m.client.Context()).Start(ctx, span, path, telemetry.Recipe(kind, m.settings.name)...)
	var failure error
	defer func() { telemetry.End(started, failure) }()
	err := fn(ctx)
	if err == nil {
		return nil
	}
	err = &framework.Error{Op: verb + " " + kind, Path: path, Err: err}
	if !errors.Is(err, ErrBusy) {
		failure = err
	}
	return err
}
