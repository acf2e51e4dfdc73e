package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

const (
	// roundTrip orders the frames on the fake clock.
	roundTrip = 2 * time.Millisecond
	// tick paces a scenario, so that its clients meet as intended. No check relies on that.
	tick = 10 * time.Millisecond
	// patience bounds every wait.
	patience = time.Minute
	// linger is long enough for a client to remove its watches and idle folders.
	linger = 3 * time.Second
)

// A scenario plays one use of a recipe, and checks the recipe's rule.
type scenario struct {
	name string
	play func(r *run)
}

// A run is one playing of a scenario. It collects problems instead of failing
// the test, so that the harness itself can be tested.
type run struct {
	trial         trial
	server        *zktest.Server
	victim, rival *actor
	link          *zktest.Link // the victim's
	cancelVictim  context.CancelFunc

	expired  atomic.Int64 // the session that the fault ended
	striking sync.WaitGroup

	kept     []string
	progress func(fresh *actor)

	mu       sync.Mutex
	struck   []*fault
	problems []string
}

// An actor is a client, with the context for its calls.
type actor struct {
	*framework.Client
	ctx  context.Context
	name string
	run  *run
}

// An outcome is what a run found.
type outcome struct {
	steps    []step
	struck   bool
	problems []string
}

// A performer makes one run.
type performer func(t *testing.T, s scenario, tr trial) outcome

// inMemory makes a run on the embedded server and a fake clock.
func inMemory(t *testing.T, s scenario, tr trial) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		// Time is free here, so the run takes in the client's background clean-up,
		// which the server's own sweep must not forestall.
		server := zktest.NewServer(t, zktest.InMemory(), zktest.WithSweepInterval(linger))
		o = perform(t, server, s, tr, linger)
	})
	return o
}

// onRealServer starts a server, and returns what makes one run at a time on it.
func onRealServer(t *testing.T) performer {
	server := zktest.NewServer(t, zktest.WithSweepInterval(tick))
	return func(t *testing.T, s scenario, tr trial) outcome {
		o := perform(t, server, s, tr, 0)
		janitor := server.Client(t)
		defer janitor.Close()
		for _, path := range slices.Backward(server.Paths()) {
			if err := janitor.Delete(t.Context(), path); !errors.Is(err, framework.ErrNoNode) {
				assert.NoError(t, err)
			}
		}
		return o
	}
}

func perform(t *testing.T, server *zktest.Server, s scenario, tr trial, rest time.Duration) outcome {
	r := &run{trial: tr, server: server}
	before := census()
	r.victim, r.rival = r.connect(t, "victim"), r.connect(t, "rival")
	r.victim.ctx, r.cancelVictim = context.WithCancel(r.victim.ctx)
	defer r.cancelVictim()
	r.link = server.Link(r.victim.Client)
	r.link.Delay(roundTrip)
	// A little slower, so that the two are seldom due at the same instant.
	server.Link(r.rival.Client).Delay(roundTrip + 74*time.Microsecond)
	r.victim.drain()
	r.rival.drain()
	idle := census()

	disarm := r.arm()
	s.play(r)
	time.Sleep(rest)
	r.checkServer("after the run")
	steps := disarm()
	r.victim.drain()

	if assert.NotNil(r, r.progress, "the scenario gives a fresh client nothing to do") {
		fresh := r.connect(t, "fresh client")
		r.progress(fresh)
		r.checkServer("after the fresh client")
		fresh.ok(fresh.Close())
	}
	r.checkGoroutines("with the clients open", idle)
	r.victim.ok(r.victim.Close())
	r.rival.ok(r.rival.Close())
	r.checkGoroutines("with the clients closed", before)
	return outcome{steps, len(r.struck) == len(tr), r.problems}
}

func (r *run) connect(t *testing.T, name string) *actor {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &actor{r.server.Client(t), ctx, name, r}
}

// Errorf notes a problem. It lets testify's assertions take a run.
func (r *run) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.problems = append(r.problems, fmt.Sprintf(format, args...))
}

// keep names, as patterns, the persistent nodes that are meant to stay.
func (r *run) keep(patterns ...string) { r.kept = append(r.kept, patterns...) }

// afterwards gives the work that a new client must be able to do once the run is over.
func (r *run) afterwards(progress func(fresh *actor)) { r.progress = progress }

// includes reports whether f is to strike in this trial, or has.
func (t trial) includes(f *fault) bool {
	return slices.ContainsFunc(t, func(b blow) bool { return b.fault == f })
}

// suffered reports whether one of these faults has struck a.
func (a *actor) suffered(these ...*fault) bool {
	a.run.mu.Lock()
	defer a.run.mu.Unlock()
	return a == a.run.victim && slices.ContainsFunc(a.run.struck, func(f *fault) bool { return slices.Contains(these, f) })
}

// disrupted reports whether a has met with more than a short outage.
func (a *actor) disrupted() bool { return a.suffered(cancellation, expiry, closure) }

// ok reports whether a call succeeded. Its failure is a problem, unless the
// fault excuses it or it is among those expected.
func (a *actor) ok(err error, expected ...error) bool {
	if err == nil {
		return true
	}
	for _, f := range faults {
		if a.suffered(f) {
			expected = slices.Concat(expected, f.excuses)
		}
	}
	if !slices.ContainsFunc(expected, func(target error) bool { return errors.Is(err, target) }) {
		assert.Fail(a.run, "unexpected error", "the %s got: %v", a.name, err)
	}
	return false
}

// wrote is ok for a write that has no receipt, whose lost reply may leave it in doubt.
func (a *actor) wrote(err error) bool {
	if a.suffered(cut, lose, outage) {
		return a.ok(err, framework.ErrUnknownOutcome)
	}
	return a.ok(err)
}

// drain returns once the server has dealt with all that a has sent.
func (a *actor) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := a.InSession(ctx, func(ctx context.Context, s *framework.Session) error { return s.Sync(ctx, "/") })
	if !a.ok(err) {
		a.ok(a.Close())
	}
}

// insist has the rival make a call that a has failed to, because others depend on it.
func (a *actor) insist(call func(a *actor) error) {
	if !a.ok(call(a)) {
		a.drain()
		a.run.rival.ok(call(a.run.rival))
	}
}

// once checks how often a write was applied against what its caller was told.
func (r *run) once(what string, err error, applied int) {
	switch {
	case err == nil:
		assert.Equal(r, 1, applied, "%s succeeded", what)
	case errors.Is(err, framework.ErrUnknownOutcome):
		assert.LessOrEqual(r, applied, 1, "%s was applied more than once", what)
	default:
		assert.Zero(r, applied, "%s was applied, though it failed with: %v", what, err)
	}
}

// eventually waits until complaint has none.
func (r *run) eventually(complaint func() string) {
	deadline := time.Now().Add(patience / 2)
	for wait := tick; ; wait = min(wait*3/2, linger) {
		problem := complaint()
		if problem == "" {
			return
		}
		if time.Now().After(deadline) {
			r.Errorf("%s", problem)
			return
		}
		time.Sleep(wait)
	}
}

// converges waits until view shows want, or one of those it relies on is closed.
func converges[T any](r *run, want T, view func() T, needs ...*actor) {
	r.eventually(func() string {
		got := view()
		if assert.ObjectsAreEqual(want, got) || slices.ContainsFunc(needs, func(a *actor) bool { return a.suffered(closure) }) {
			return ""
		}
		return fmt.Sprintf("never converged: want %v, got %v", want, got)
	})
}

func pause(ticks int) { time.Sleep(time.Duration(ticks) * tick) }

// staggered starts the parts a tick apart, and waits for them all.
func staggered(parts ...func()) {
	var wg sync.WaitGroup
	for _, part := range parts {
		wg.Go(part)
		pause(1)
	}
	wg.Wait()
}

// bothWays makes two scenarios of one with two roles, so that the victim has each.
func bothWays(name, first, second string, play func(r *run, first, second *actor)) []scenario {
	return []scenario{
		{name + " " + first, func(r *run) { play(r, r.victim, r.rival) }},
		{name + " " + second, func(r *run) { play(r, r.rival, r.victim) }},
	}
}

// errOf drops a result that the scenario has no use for.
func errOf[T any](_ T, err error) error { return err }
