package barrier_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/zktest"
)

func join(t *testing.T, c *framework.Client, size int, id string) *barrier.Party {
	party, err := barrier.NewCyclic(c, "/c", size).Join(t.Context(), id)
	require.NoError(t, err)
	return party
}

func requireBroken(t *testing.T, call *pending[int], ids ...string) {
	t.Helper()
	_, err := call.result(t)
	var broken *barrier.BrokenError
	require.ErrorAs(t, err, &broken)
	require.ErrorIs(t, err, barrier.ErrBroken)
	require.Equal(t, ids, broken.IDs)
}

func TestCyclicKeepsPartiesInStepThroughLostReplies(t *testing.T) {
	t.Parallel()
	const size, rounds = 5, 20
	srv := zktest.NewServer(t)
	ctx := within(t, time.Minute)
	var arrived [rounds + 1]atomic.Int32
	var workers sync.WaitGroup
	for i := range size {
		c := srv.Client(t)
		party := join(t, c, size, strconv.Itoa(i))
		workers.Go(func() {
			for want := 1; want <= rounds; want++ {
				switch want {
				case 2 + i:
					srv.Link(c).LoseNextReply(zktest.Frame.Creates)
				case 10:
					srv.Link(c).LoseNextReply(zktest.Op("setData"))
				}
				arrived[want].Add(1)
				round, err := party.Await(ctx)
				assert.NoError(t, err)
				assert.Equal(t, want, round)
				assert.EqualValues(t, size, arrived[want].Load())
			}
			assert.NoError(t, party.Close())
		})
	}
	workers.Wait()
	requireNothingLeft(t, srv)
}

func TestCyclicNamesTheDeadAndTakesAReplacement(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, doomed := srv.Client(t), srv.Client(t)
	dead := join(t, doomed, 3, "eu/1 ✂")
	waiter, worker := join(t, c, 3, "waiter"), join(t, c, 3, "worker")
	waiting := start(t.Context(), waiter.Await)
	srv.Link(doomed).Expire()
	requireBroken(t, waiting, "eu/1 ✂")
	requireBroken(t, start(t.Context(), worker.Await), "eu/1 ✂")
	_, err := dead.Await(t.Context())
	require.ErrorIs(t, err, framework.ErrSessionLost)

	first, second := start(t.Context(), waiter.Await), start(t.Context(), worker.Await)
	assert.Equal(t, 1, start(t.Context(), join(t, doomed, 3, "new").Await).passes(t))
	assert.Equal(t, 1, first.passes(t))
	assert.Equal(t, 1, second.passes(t))
}

func TestCyclicReportsAPartyThatCameAndWentUnseen(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		party := join(t, c, 2, "a")
		waiting := start(t.Context(), party.Await).waits(t)
		srv.Link(c).Partition()
		brief := join(t, srv.Client(t), 2, "brief")
		start(t.Context(), brief.Await).passes(t)
		require.NoError(t, brief.Close())
		srv.Link(c).Heal()
		waiting.passes(t)
		requireBroken(t, start(t.Context(), party.Await), "brief")
	})
}

func TestCyclicDoesNotCountAPartyThatGaveUp(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		a, b := join(t, srv.Client(t), 2, "a"), join(t, srv.Client(t), 2, "b")
		_, err := a.Await(within(t, time.Second))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		waiting := start(t.Context(), b.Await).waits(t)
		_, err = b.Await(t.Context())
		require.ErrorIs(t, err, framework.ErrInvalidArgument)
		assert.Equal(t, 1, start(t.Context(), a.Await).passes(t))
		assert.Equal(t, 1, waiting.passes(t))
	})
}

func TestCyclicGivesAMissedRoundToTheNextCall(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		a, b := join(t, c, 2, "a"), join(t, srv.Client(t), 2, "b")
		ctx, giveUp := context.WithCancel(t.Context())
		waiting := start(ctx, a.Await).waits(t)
		srv.Link(c).Partition()
		start(t.Context(), b.Await).passes(t)
		giveUp()
		_, err := waiting.result(t)
		require.ErrorIs(t, err, context.Canceled)
		srv.Link(c).Heal()
		next := start(t.Context(), b.Await)
		assert.Equal(t, 1, start(t.Context(), a.Await).passes(t))
		next.waits(t)
	})
}

func TestCyclicIgnoresAnOperatorsMeddling(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		a := join(t, c, 2, "a")
		waiting := start(t.Context(), a.Await).waits(t)
		own := "/c/members/" + onlyChild(t, c, "/c/members")
		require.NoError(t, c.Delete(t.Context(), "/c/arrivals/"+onlyChild(t, c, "/c/arrivals")))
		for _, path := range []string{"/c", own, "/c/members/x", "/c/arrivals/x"} {
			_, err := c.Put(t.Context(), path, []byte("garbage"))
			require.NoError(t, err)
		}
		waiting.waits(t)
		assert.Equal(t, start(t.Context(), join(t, c, 2, "b").Await).passes(t), waiting.passes(t))

		waiting = start(t.Context(), a.Await).waits(t)
		require.NoError(t, c.Delete(t.Context(), own))
		_, err := waiting.result(t)
		assert.ErrorIs(t, err, framework.ErrNoNode)
	})
}

func TestRoundThatEndsDuringAFailedAwaitIsNotSkipped(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		ca := srv.Client(t)
		a, err := barrier.NewCyclic(ca, "/c", 2).Join(t.Context(), "a")
		require.NoError(t, err)
		b, err := barrier.NewCyclic(srv.Client(t), "/c", 2).Join(t.Context(), "b")
		require.NoError(t, err)
		_, err = ca.Create(t.Context(), "/c/arrivals", nil)
		require.NoError(t, err)
		// Round 1 is completed between a's look at its arrival and its look at its own node.
		own := srv.Link(ca).Hold(zktest.Op("getData"), func(f zktest.Frame) bool { return strings.HasPrefix(f.Path, "/c/members/") })
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { _, err := a.Await(ctx); done <- err }()
		own.Wait()
		time.Sleep(10 * time.Millisecond)
		round, err := b.Await(t.Context())
		require.NoError(t, err)
		require.Equal(t, 1, round)
		next := srv.Link(ca).Hold(zktest.Frame.Lists)
		own.Release()
		next.Wait()
		cancel()
		require.ErrorIs(t, <-done, context.Canceled)
		next.Release()

		early := make(chan error, 1)
		go func() { _, err := b.Await(within(t, time.Second)); early <- err }()
		round, err = a.Await(within(t, time.Second))
		passed := <-early
		require.NoError(t, err)
		require.Equal(t, 1, round, "a must get the round that it missed; b's Await for round 2 gave %v", passed)
		require.Error(t, passed)
	})
}
