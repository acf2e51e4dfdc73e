package barrier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/errutil"
	"github.com/docent-go/docent/internal/telemetry"
)

const (
	spanSet   = "barrier.set"
	spanLift  = "barrier.lift"
	spanWait  = "barrier.wait"
	spanEnter = "barrier.enter"
	spanLeave = "barrier.leave"
	spanJoin  = "barrier.join"
	spanAwait = "barrier.await"
)

// An Option configures any kind of barrier.
type Option func(*site)

// WithName gives the barrier a short name, which labels its spans.
func WithName(name string) Option { return func(s *site) { s.name = name } }

// site is what every kind of barrier has.
type site struct {
	client           *framework.Client
	kind, path, name string
	err              error // what was wrong with the constructor's arguments
}

func newSite(c *framework.Client, kind, path string, size int, opts []Option) site {
	s := site{client: c, kind: kind, path: path, err: framework.ValidatePath(path)}
	if size < 1 {
		s.err = fmt.Errorf("%w: a barrier needs at least one member, not %d", framework.ErrInvalidArgument, size)
	}
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// call runs one public method under its span, and names it in the error.
func (s *site) call(ctx context.Context, name string, fn func(context.Context) error) error {
	ctx, span := telemetry.From(s.client.Context()).Start(ctx, name, s.path, telemetry.Recipe(s.kind, s.name)...)
	err := s.err
	if err == nil {
		err = fn(ctx)
	}
	if errors.Is(err, ErrBroken) {
		telemetry.End(span, ErrBroken) // The ids are the caller's text.
	} else {
		telemetry.End(span, err)
	}
	if err != nil {
		return &framework.Error{Op: name, Path: s.path, Err: err}
	}
	return nil
}

// withdrawalGrace is how long a failed call may outstay its context.
const withdrawalGrace = 100 * time.Millisecond

// awaitWithdrawal gives a delete time to land, so that whoever comes after a
// failed call has returned does not count it.
func awaitWithdrawal(removal *framework.Cleanup) error {
	ctx, cancel := context.WithTimeout(context.Background(), withdrawalGrace)
	defer cancel()
	return removal.Wait(ctx)
}

// unlessRace drops the errors after which a new look at the nodes shows what to do.
func unlessRace(err error) error {
	return errutil.Except(err, framework.ErrNoNode, framework.ErrNodeExists, framework.ErrBadVersion, framework.ErrUnknownOutcome)
}

// look runs reads in one round trip. A missing node leaves its result empty.
func look(ctx context.Context, s *framework.Session, first framework.Op, reads ...framework.Op) ([]framework.Result, error) {
	results, err := s.Pipeline(ctx, first, reads...)
	for _, result := range results {
		if err == nil {
			err = errutil.Except(result.Err, framework.ErrNoNode)
		}
	}
	return results, err
}
