package counter_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/counter"
	"github.com/docent-go/docent/zktest"
)

type outcome struct {
	total int64
	err   error
}

func addLater(ctx context.Context, c *counter.Counter[int64], delta int64) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		total, err := c.Add(ctx, delta)
		done <- outcome{total, err}
	}()
	return done
}

func TestCountsOnceWhenTheConnectionBreaks(t *testing.T) {
	srv, c, visits := setUp(t)
	link := srv.Link(c)
	faults := []func() *zktest.Fault{
		func() *zktest.Fault { return link.LoseNextReply(zktest.Op("multi"), zktest.Frame.Creates) },
		func() *zktest.Fault { return link.LoseNextReply(zktest.Op("setData")) },
		func() *zktest.Fault { return link.CutBefore(zktest.Op("setData")) },
		func() *zktest.Fault { return link.LoseNextReply(zktest.Frame.Creates) },
	}
	_, err := c.Put(t.Context(), "/stats", nil)
	require.NoError(t, err)
	for i, arm := range faults {
		fault := arm()
		assert.EqualValues(t, i+1, add(t, visits, 1))
		fault.Wait()
	}
	assert.EqualValues(t, len(faults), get(t, visits))
	requireNoMarks(t, srv)
}

// loseReplyThen runs meanwhile after the next write is applied, and before its client can know.
func loseReplyThen(t *testing.T, link *zktest.Link, c *counter.Counter[int64], meanwhile func()) outcome {
	reply := link.HoldIncoming(zktest.Op("setData"))
	done := addLater(t.Context(), c, 1)
	reply.Wait()
	link.Refuse()
	meanwhile()
	link.Heal()
	return <-done
}

func TestALostReplyIsSettledDespiteOtherWriters(t *testing.T) {
	srv, c, visits := setUp(t)
	other := counter.New(srv.Client(t), path)
	add(t, other, 1)
	assert.Equal(t, outcome{total: 2}, loseReplyThen(t, srv.Link(c), visits, func() { add(t, other, 10) }))
	assert.EqualValues(t, 12, get(t, visits))
}

func TestALostReplyAndSessionIsUnknownAndNotRepeated(t *testing.T) {
	srv, c, visits := setUp(t)
	add(t, visits, 1)
	link := srv.Link(c)
	require.ErrorIs(t, loseReplyThen(t, link, visits, link.Expire).err, framework.ErrUnknownOutcome)
	assert.EqualValues(t, 3, add(t, visits, 1))
}

func TestACancelledCallerIsToldWhetherItMayCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c := srv.Client(t)
		visits := counter.New(c, path)
		add(t, visits, 1)
		ctx, cancel := context.WithCancel(t.Context())
		held := srv.Link(c).Hold(zktest.Op("setData"))
		sent := addLater(ctx, visits, 10)
		held.Wait()
		waiting := addLater(ctx, visits, 100)
		synctest.Wait()
		cancel()
		require.ErrorIs(t, (<-sent).err, framework.ErrUnknownOutcome)
		err := (<-waiting).err
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, framework.ErrUnknownOutcome)
		held.Release()
		assert.EqualValues(t, 11, add(t, visits, 0))
		requireNoMarks(t, srv)
	})
}

func TestABusyClientAddsInOneRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c := srv.Client(t)
		visits, link := counter.New(c, path), srv.Link(c)
		link.Delay(2 * time.Millisecond)
		for range 20 {
			add(t, visits, 1)
		}
		link.ResetFrames()
		add(t, visits, 1)
		assert.Equal(t, 1, link.RoundTrips())

		require.NoError(t, c.Delete(t.Context(), "/stats", framework.Recursive()))
		assert.EqualValues(t, 1, add(t, visits, 1), "a deleted counter starts afresh")
	})
}

func TestACounterMadeAgainLosesNoUpdate(t *testing.T) {
	srv, c, visits := setUp(t)
	operator := srv.Client(t)
	add(t, visits, 5)
	held := srv.Link(c).Hold(zktest.Op("setData"))
	done := addLater(t.Context(), visits, 1)
	held.Wait()
	require.NoError(t, operator.Delete(t.Context(), "/stats", framework.Recursive()))
	add(t, counter.New(operator, path), 100) // The same version as before.
	held.Release()
	assert.Equal(t, outcome{total: 101}, <-done)
}

func TestVersionsWrapWithoutAnUncheckedWrite(t *testing.T) {
	srv, c, visits := setUp(t, zktest.Embedded())
	other := counter.New(srv.Client(t), path)
	total := add(t, visits, 1)
	for _, version := range []int32{math.MaxInt32, -2, -1} {
		require.NoError(t, srv.SetCounters(path, 100, version))
		held := srv.Link(c).Hold(zktest.Op("setData"))
		done := addLater(t.Context(), visits, 1)
		held.Wait()
		add(t, other, 10)
		held.Release()
		total += 11
		assert.Equal(t, outcome{total: total}, <-done)
	}
}
