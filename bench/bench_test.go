package main

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/bench/internal/delay"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) {
	delay.Main()
	os.Exit(m.Run())
}

func TestOnARealServer(t *testing.T) {
	if os.Getenv(zktest.Env) != "real" {
		t.Skipf("needs %s=real", zktest.Env)
	}
	ctx := t.Context()
	b, err := start(ctx, plan{rounds: 1, time: 20 * time.Millisecond})
	require.NoError(t, err)
	defer func() { assert.NoError(t, b.close()) }()

	t.Run("every library does the work", func(t *testing.T) {
		for _, r := range []row{
			on(far, "mutex", mutex, shape(2, 2), 0),
			on(near, "counter", add, shape(2, 2), 0),
			on(near, "load", load, solo(1).tree(50, 5, 100), 0),
			on(far, "resync", resync, solo(1).tree(50, 5, 100).of(5), 0),
			on(near, "drain", drain, solo(2).of(10), 0),
			on(near, "SDK", mutexOnSDK, shape(1, 2), 0),
		} {
			res, err := b.measure(ctx, r)
			require.NoError(t, err, r.title)
			require.Len(t, res.peers, len(r.job.peers))
			for _, f := range append(res.peers, res.subject) {
				assert.GreaterOrEqual(t, f.units, float64(r.spec.Workers), "%s by %s", r.title, f.entrant)
				assert.Positive(t, f.requests, "%s by %s", r.title, f.entrant)
			}
		}
		assert.Equal(t, []string{"/bench"}, b.sites[false].server.Paths())
	})

	t.Run("no request passes the proxy early, and each is counted", func(t *testing.T) {
		s, err := b.site(ctx, far)
		require.NoError(t, err)
		for _, e := range []entrant{ours, driver, curator} {
			o, err := b.trial(b.stage(ctx, s, on(far, "", set, shape(1, 8), 0)), set, e, s.delayed, b.time)
			require.NoError(t, err)
			assert.GreaterOrEqual(t, slices.Min(o.Waits), roundTrip, e)
			assert.GreaterOrEqual(t, o.requests, o.units, e)
		}
	})

	t.Run("a library that skips the work fails the row", func(t *testing.T) {
		const idle entrant = "idle"
		lazy := docentWith(defaults)
		lazy.works = map[string]work[*framework.Client]{}
		b.libraries[idle] = lazy
		for want, j := range map[string]job{
			"made only 0 nodes": mutex, "the counter: got 0": add, "writes: got 0": set, "folders made: got 0": keyed,
			"still there": prune, "items: got 0": putMany, "3 items are left": drain,
		} {
			lazy.works[j.work] = func(*ourTrial) (ourOp, error) {
				return func(*ourWorker) error { time.Sleep(time.Millisecond); return nil }, nil
			}
			_, err := b.measure(ctx, on(near, "", between(j, idle), solo(1).tree(3, 2, 0).of(3), 0))
			assert.ErrorContains(t, err, want)
		}
	})
}

func TestASectionRefusesASecondHolder(t *testing.T) {
	trial, w := new(ourTrial), new(ourWorker)
	require.NoError(t, trial.section(w, 1, 1))
	trial.inside.Add(1)
	assert.ErrorContains(t, trial.section(w, 1, 1), "too many")
}
