package steps

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
	"github.com/docent-go/docent/recipes/lock"
)

// Each of these is right on a good day, and has one of the usual mistakes.
func TestTheHarnessCatchesNaiveRecipes(t *testing.T) {
	for _, control := range []struct {
		scenario
		fault *fault
		want  []string
	}{
		{alone("lock that leaves an orphan", 1, naiveLock), cancellation, []string{"nodes left after the run", "the fresh client got"}},
		{contended("lock that gives up waiting and goes ahead", 1, impatientLock), outage, []string{"holds overlap"}},
		{adding("counter that retries blindly", blindAdd, func(r *run) []*actor { return []*actor{r.victim} }), lose, []string{"addition 0 succeeded"}},
		{scenario{"cache left open on an error", leakyCache}, cancellation, []string{"watches left", "goroutines left with the clients open"}},
	} {
		t.Run(control.name, func(t *testing.T) {
			t.Parallel()
			clean := inMemory(t, control.scenario, nil)
			require.Empty(t, clean.problems)
			var problems []string
			for _, tr := range control.fault.trials(clean.steps) {
				problems = append(problems, inMemory(t, control.scenario, tr).problems...)
			}
			for _, want := range control.want {
				assert.Contains(t, strings.Join(problems, "\n"), want)
			}
		})
	}
}

// naiveLock does not delete its node when it gives up.
func naiveLock(a *actor, m *room) error {
	a.run.keep("/naive")
	own, err := a.Create(a.ctx, "/naive/lock-", nil, framework.Ephemeral(), framework.Parents(), framework.Sequential())
	for err == nil {
		var names []string
		if names, _, err = a.Children(a.ctx, "/naive"); err == nil && framework.Join("/naive", slices.Min(names)) == own {
			defer m.enter(a, framework.NewFence(a.ctx, m.lastAlone()+1), 1)()
			return a.Delete(a.ctx, own)
		}
		pause(100)
	}
	return err
}

// impatientLock takes a long wait for a sign that the holder is dead.
func impatientLock(a *actor, m *room) error {
	hold, err := lock.NewMutex(a.Client, "/locks/a").Acquire(a.ctx, lock.MaxWait(18*tick))
	if errors.Is(err, lock.ErrBusy) {
		return m.work(a, 1)(a.ctx, framework.NewFence(a.ctx, m.lastAlone()+1))
	} else if err != nil {
		return err
	}
	return hold.Do(a.ctx, m.work(a, 1))
}

func blindAdd(a *actor, delta int32) (int32, error) {
	for {
		total, err := framework.NewValue(a.Client, "/count", codec.JSON[int32]()).Update(a.ctx, func(n int32) (int32, error) { return n + delta, nil })
		if !errors.Is(err, framework.ErrUnknownOutcome) {
			return total, err
		}
	}
}

func leakyCache(r *run) {
	use := func(a *actor) {
		if c, err := cache.NewNode(a.Client, "/config", codec.String()); a.ok(err) && a.ok(c.Wait(a.ctx)) {
			a.ok(c.Close())
		}
	}
	use(r.victim)
	r.afterwards(use)
}
