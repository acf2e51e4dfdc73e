package interop

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/lock"
)

const secondsInAnHour = 3600

func TestKazooIsRefusedOurLeaseUntilItIsReleased(t *testing.T) {
	s := newScene(t)
	ours, python := lock.NewLease(s.c, s.path, goID, time.Hour), s.open(kazoo, "lease", s.path, "python")
	term, err := ours.Take(s.ctx)
	require.NoError(t, err)
	require.Equal(t, "false", python.must("take", secondsInAnHour))
	require.NoError(t, ours.Release(s.ctx, term))
	assert.Equal(t, "true", python.must("take", secondsInAnHour))
}

func TestWeAreRefusedKazoosLeaseUnlessWeAreItsHolder(t *testing.T) {
	s := newScene(t)
	python := s.open(kazoo, "lease", s.path, "pythön")
	before := time.Now().Truncate(time.Second)
	require.Equal(t, "true", python.must("take", secondsInAnHour))

	ours := lock.NewLease(s.c, s.path, goID, time.Hour)
	_, err := ours.Renew(s.ctx)
	require.ErrorIs(t, err, lock.ErrBusy)
	term, _, err := ours.Latest(s.ctx)
	require.NoError(t, err)
	assert.Equal(t, "pythön", term.Holder)
	assert.WithinRange(t, term.End.Add(-time.Hour), before, time.Now())

	_, err = lock.NewLease(s.c, s.path, "pythön", time.Hour).Renew(s.ctx)
	require.NoError(t, err)
	assert.Equal(t, "true", python.must("take", secondsInAnHour), "kazoo renews its name's term too")
}

func TestLeasePassesToTheOtherSideOnlyAfterItsEnd(t *testing.T) {
	s := newScene(t)
	// Not whole seconds, which is all that kazoo reads.
	ours, python := lock.NewLease(s.c, s.path, goID, 900*time.Millisecond), s.open(kazoo, "lease", s.path, "python")
	term, err := ours.Take(s.ctx)
	require.NoError(t, err)
	settles(s, "true", func() string { return python.must("take", 2) })
	assert.False(t, time.Now().Before(term.End), "kazoo came early")

	term, _, err = ours.Latest(s.ctx)
	require.NoError(t, err)
	settles(s, false, func() bool {
		_, err = ours.Take(s.ctx)
		return errors.Is(err, lock.ErrBusy)
	})
	require.NoError(t, err)
	assert.False(t, time.Now().Before(term.End), "docent came early")
}

func TestLeaseWaitsForKazoosGuard(t *testing.T) {
	s := newScene(t)
	guard := s.holds(kazooLock(s))
	taking := s.queues(contender{acquire: func() error {
		_, err := lock.NewLease(s.c, s.path, goID, time.Hour).Take(s.ctx)
		return err
	}}, s.path)
	s.releases(guard)
	taking.succeeds()
}

func TestOneOfManyRacersGetsTheLease(t *testing.T) {
	s := newScene(t)
	for round := range rounds {
		path := fmt.Sprint(s.path, round)
		var winners atomic.Int32
		var steps []func() error
		for i := range 2 {
			python := s.open(kazoo, "lease", path, fmt.Sprint("python", i))
			steps = append(steps, func() error {
				got, err := python.ask("take", secondsInAnHour)
				if got == "true" {
					winners.Add(1)
				}
				return err
			}, func() error {
				_, err := lock.NewLease(s.c, path, fmt.Sprint("go", i), time.Hour).Take(s.ctx)
				if errors.Is(err, lock.ErrBusy) {
					return nil
				}
				winners.Add(1)
				return err
			})
		}
		s.together(1, steps...)
		require.EqualValues(t, 1, winners.Load())
	}
}
