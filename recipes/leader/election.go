package leader

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/line"
	"github.com/docent-go/docent/retry"
)

// ErrResigned is the [context.Cause] of a term that [Election.Resign] ended.
var ErrResigned = errors.New("resigned")

// errStandAgain means that a term ended through no fault of the leader's.
var errStandAgain = errors.New("stand again")

// healthyTerm is how long a term must last for earlier failures to be forgotten.
const healthyTerm = time.Minute

// An Election is one candidate's part in electing a leader. Curator calls it
// LeaderSelector. It is safe for many goroutines.
type Election struct {
	Observer
	settings
	kind    string
	request line.Request
	resign  atomic.Pointer[context.CancelCauseFunc] // ends the latest term
}

// New returns the election at path, where others will know this candidate by
// id. It sends no request.
func New(c *framework.Client, path, id string, opts ...Option) *Election {
	return newElection(c, "election", line.Request{Path: path, Kind: line.Mutex, Data: []byte(id)}, opts)
}

func newElection(c *framework.Client, kind string, request line.Request, opts []Option) *Election {
	return &Election{Observer: Observer{c, request.Path}, settings: newSettings(opts), kind: kind, request: request}
}

// Run stands for election, and calls fn once for each term that it wins. The
// context given to fn ends with the term or with ctx. The node is given up only
// after fn has returned or panicked.
//
// After a lost term Run stands again. If fn fails, Run resigns, logs the error
// and stands again after a pause, so that passing errors cannot empty an
// election. It returns
//
//   - nil, when fn returns nil while still leading;
//   - fn's error, if that is marked with [retry.Permanent];
//   - the context's error, when ctx ends;
//   - [framework.ErrClosed], when the client shuts down or closes;
//   - whatever keeps it from standing at all, such as [framework.ErrNoAuth].
//
// [framework.Client.Shutdown] waits for a term to finish, so end ctx first.
func (e *Election) Run(ctx context.Context, fn func(ctx context.Context, fence framework.Fence) error) error {
	if fn == nil || e.retry == nil {
		return e.failure(fmt.Errorf("%w: the function or the retry policy is nil", framework.ErrInvalidArgument))
	}
	claim := framework.Claim{Kind: e.kind, Path: e.path, Name: e.name, Term: true, Wait: e.request.Claim}
	pauses := e.retry.NewBackOff()
	for {
		hold, err := e.client.Contend(ctx, claim)
		switch {
		case err == nil:
			began := time.Now()
			err = e.lead(ctx, hold, fn)
			if time.Since(began) >= healthyTerm {
				pauses.Reset()
			}
		case errors.Is(err, framework.ErrUnknownOutcome):
			err = errStandAgain // The client removes the node, if there is one.
		default:
			return err
		}
		switch {
		case retry.IsPermanent(err):
			return err
		case ctx.Err() != nil:
			return e.failure(framework.ContextError(ctx))
		case err == nil:
			return nil
		case errors.Is(err, errStandAgain):
		default:
			if !e.pause(ctx, pauses) {
				return err
			}
		}
	}
}

// lead serves one term.
func (e *Election) lead(ctx context.Context, hold *framework.Hold, fn func(context.Context, framework.Fence) error) error {
	ctx, resign := context.WithCancelCause(ctx)
	defer resign(nil)
	e.resign.Store(&resign)

	var err error
	// The term's own context says whether it was lost: fn's error may be of another hold.
	_ = hold.Do(ctx, func(ctx context.Context, fence framework.Fence) error {
		err = fn(ctx, fence)
		return nil
	})
	if retry.IsPermanent(err) {
		return err
	}
	ended := ctx.Err() != nil || errors.Is(context.Cause(hold.Context()), framework.ErrHoldLost)
	if err != nil && (!ended || !isInterruption(err)) {
		e.client.Logger().Warn("the leader's function failed", "path", e.path, "error", err)
	}
	if ended {
		return errStandAgain
	}
	return err
}

func isInterruption(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, framework.ErrHoldLost) || errors.Is(err, ErrResigned)
}

// pause reports whether the policy allows another try. That try is what
// reports the end of ctx or of the client.
func (e *Election) pause(ctx context.Context, pauses backoff.BackOff) bool {
	d := pauses.NextBackOff()
	if d == backoff.Stop {
		return false
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-e.client.ShuttingDown():
	}
	return true
}

// Resign ends the context of the present term, if there is one, and does not
// wait. Once the function has returned, Run stands again behind the others.
func (e *Election) Resign() {
	if resign := e.resign.Load(); resign != nil {
		(*resign)(ErrResigned)
	}
}

func (e *Election) failure(err error) error {
	return &framework.Error{Op: "run " + e.kind, Path: e.path, Err: err}
}
