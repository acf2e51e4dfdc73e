package queue_test

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/queue"
	"github.com/docent-go/docent/zktest"
)

func TestEachStepHappensOnceWhenTheConnectionBreaks(t *testing.T) {
	srv, c, q := setUp(t)
	link := srv.Link(c)
	require.NoError(t, q.Put(t.Context(), "first"))
	require.NoError(t, take(t, q).Ack(t.Context()))
	for _, arm := range []func(...func(zktest.Frame) bool) *zktest.Fault{link.LoseNextReply, link.CutBefore} {
		fault := arm(zktest.Frame.Creates)
		require.NoError(t, q.PutGroup(t.Context(), "a", "b"))
		fault.Wait()
		for _, want := range []string{"a", "b"} {
			fault = arm(zktest.Frame.Creates)
			claim := take(t, q)
			fault.Wait()
			assert.Equal(t, want, claim.Value)
			fault = arm(zktest.Frame.Writes, zktest.Under(path))
			require.NoError(t, claim.Ack(t.Context()))
			fault.Wait()
		}
		assert.Empty(t, drain(t, q))
	}
	requireNoClaims(t, srv)
}

func TestAPutIsNotRepeatedAfterItsItemWasConsumed(t *testing.T) {
	srv, c, q := setUp(t)
	link, other := srv.Link(c), open(srv.Client(t))
	require.NoError(t, other.Put(t.Context(), "a"))
	reply := link.HoldIncoming(zktest.Frame.Creates)
	done := make(chan error)
	go func() { done <- q.Put(t.Context(), "b") }()
	reply.Wait()
	link.Refuse()
	assert.Equal(t, []string{"a", "b"}, drain(t, other))
	link.Heal()
	require.NoError(t, <-done)
	assert.Empty(t, drain(t, other))
}

func TestADeadConsumersItemKeepsItsPriority(t *testing.T) {
	srv, c, _ := setUp(t)
	q, other := queue.NewPriority(c, path, codec.String()), queue.NewPriority(srv.Client(t), path, codec.String())
	require.NoError(t, q.Put(t.Context(), 5, "b", "c"))
	require.NoError(t, q.Put(t.Context(), 1, "a"))
	stale := take(t, q)
	assert.Equal(t, "b", take(t, other).Value)
	srv.Link(c).Expire()
	require.Equal(t, []string{"a", "c"}, drain(t, queue.NewPriority(srv.Client(t), path, codec.String())))
	require.ErrorIs(t, stale.Ack(t.Context()), framework.ErrHoldLost)
}

func TestAStaleAcknowledgementFails(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *zktest.Server, *framework.Client){
		"expired": func(_ *testing.T, srv *zktest.Server, c *framework.Client) { srv.Link(c).Expire() },
		"deleted": func(t *testing.T, srv *zktest.Server, _ *framework.Client) {
			require.NoError(t, srv.Client(t).Delete(t.Context(), locks, framework.Recursive()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			srv, c, q := setUp(t)
			require.NoError(t, q.Put(t.Context(), "a"))
			stale := take(t, q)
			other := open(srv.Client(t))
			assert.Empty(t, drain(t, other))
			lose(t, srv, c)
			fresh := take(t, other)
			assert.Greater(t, fresh.Fence().Token(), stale.Fence().Token())
			require.ErrorIs(t, stale.Ack(t.Context()), framework.ErrHoldLost)
			require.NoError(t, fresh.Ack(t.Context()))
			requireNoClaims(t, srv)
		})
	}
}

func TestTheServerRefusesAnAcknowledgementThatWasOvertaken(t *testing.T) {
	srv, c, q := setUp(t)
	require.NoError(t, q.Put(t.Context(), "a"))
	stale := take(t, q)
	held := srv.Link(c).Hold(zktest.Frame.Deletes, zktest.Under(path))
	done := make(chan error)
	go func() { done <- stale.Ack(t.Context()) }()
	held.Wait()
	other := srv.Client(t)
	require.NoError(t, other.Delete(t.Context(), locks+first))
	require.NoError(t, take(t, open(other)).Release())
	held.Release()
	require.ErrorIs(t, <-done, framework.ErrHoldLost)
	requireNoClaims(t, srv)
	assert.Equal(t, []string{"a"}, drain(t, q))
}

func TestAnAcknowledgementLeftInDoubtSaysWhy(t *testing.T) {
	srv, c, q := setUp(t)
	require.NoError(t, q.PutGroup(t.Context(), "a", "b"))
	claim, link := take(t, q), srv.Link(c)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	link.LoseNextReply(zktest.Op("setData"))
	// On the next connection the client looks at the item, and then the claim does.
	var looks atomic.Int32
	link.OnFrame(func(f zktest.Frame) zktest.Action {
		if f.Kind == zktest.Request && f.Conn > 1 && f.Op == "exists" && f.Path == claim.Path && looks.Add(1) == 2 {
			cancel()
			return zktest.Drop
		}
		return zktest.Pass
	})
	err := claim.Ack(ctx)
	assert.ErrorIs(t, err, framework.ErrUnknownOutcome)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAConsumerIsToldBeforeItsItemMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c := srv.Client(t)
		require.NoError(t, open(c).Put(t.Context(), "a"))
		claim := take(t, open(c))
		srv.Link(c).Partition()
		assert.Equal(t, "a", take(t, open(srv.Client(t))).Value)
		require.ErrorIs(t, context.Cause(claim.Context()), framework.ErrHoldLost)
	})
}

func TestAWaiterFindsWhatWasPutWhileItWasAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c, producer := srv.Client(t), open(srv.Client(t))
		link := srv.Link(c)
		for _, meanwhile := range []func(){func() {}, link.Expire} {
			done := make(chan error)
			go func() { done <- take(t, open(c)).Ack(t.Context()) }()
			time.Sleep(time.Second)
			link.Refuse()
			meanwhile()
			require.NoError(t, producer.Put(t.Context(), "a"))
			link.Heal()
			require.NoError(t, <-done)
		}
	})
}

func TestACancelledTakeLeavesNoClaim(t *testing.T) {
	srv, c, q := setUp(t)
	require.NoError(t, q.Put(t.Context(), "a"))
	ctx, cancel := context.WithCancel(t.Context())
	reply := srv.Link(c).HoldIncoming(zktest.Frame.Creates)
	go func() {
		reply.Wait()
		cancel()
	}()
	_, err := q.Take(ctx)
	require.ErrorIs(t, err, context.Canceled)
	reply.Release()
	requireNoClaims(t, srv)
	assert.Equal(t, "a", take(t, q).Value)
}

func TestAnAcknowledgementSparesANewItemOfTheSameName(t *testing.T) {
	_, c, q := setUp(t)
	require.NoError(t, q.Put(t.Context(), "old"))
	claim := take(t, q)
	require.NoError(t, c.Delete(t.Context(), path, framework.Recursive()))
	require.NoError(t, q.Put(t.Context(), "new"))
	require.NoError(t, claim.Ack(t.Context()))
	n, err := q.Len(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, n)
	assert.Equal(t, "new", take(t, q).Value)
}

func TestAListingOverTheLimitIsAClearError(t *testing.T) {
	srv, _, q := setUp(t)
	require.NoError(t, q.Put(t.Context(), numbers(1000)...))
	c := srv.Client(t, framework.WithMaxReplySize(8<<10))
	small := queue.New(c, "/small", codec.String())
	require.NoError(t, small.Put(t.Context(), "a"))
	claim := take(t, small)
	_, err := open(c).Take(t.Context())
	require.ErrorIs(t, err, framework.ErrTooLarge)
	require.NoError(t, claim.Ack(t.Context()))
	assert.Len(t, srv.Link(c).Requests(zktest.Op("connect")), 1)
}

func TestTheEndOfTheSequenceIsAClearError(t *testing.T) {
	srv, c, _ := setUp(t, zktest.Embedded())
	q := open(c, queue.WithBound(10))
	require.NoError(t, q.Put(t.Context(), "a"))
	require.NoError(t, srv.SetCounters(path, math.MaxInt32, -1))
	require.NoError(t, q.Put(t.Context(), "b"))
	require.ErrorContains(t, q.Put(t.Context(), "c"), "sequence numbers")
	assert.Equal(t, []string{"a", "b"}, drain(t, q))
}
