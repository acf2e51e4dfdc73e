package barrier_test

import (
	"context"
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

func enter(t *testing.T, c *framework.Client, size int) *pending[*barrier.Member] {
	return start(t.Context(), barrier.NewDouble(c, "/b", size).Enter)
}

// enterAll has each client enter a barrier of just that many.
func enterAll(t *testing.T, clients ...*framework.Client) (members []*barrier.Member) {
	var entries []*pending[*barrier.Member]
	for _, c := range clients {
		entries = append(entries, enter(t, c, len(clients)))
	}
	for _, entry := range entries {
		members = append(members, entry.passes(t))
	}
	return members
}

func TestDoubleLetsNobodyInOrOutEarlyRoundAfterRound(t *testing.T) {
	t.Parallel()
	const size, rounds = 12, 20
	srv := zktest.NewServer(t)
	clients := []*framework.Client{srv.Client(t), srv.Client(t), srv.Client(t), srv.Client(t)}
	ctx := within(t, time.Minute)
	var entering, leaving [rounds]atomic.Int32
	var workers sync.WaitGroup
	for i := range size {
		workers.Go(func() {
			c := clients[i%len(clients)]
			for round := range rounds {
				if i == 0 && round%5 == 4 {
					srv.Link(c).Cut()
				}
				entering[round].Add(1)
				member, err := barrier.NewDouble(c, "/jobs/b", size).Enter(ctx)
				if !assert.NoError(t, err) {
					return
				}
				assert.EqualValues(t, size, entering[round].Load())
				leaving[round].Add(1)
				assert.NoError(t, member.Leave(ctx))
				assert.EqualValues(t, size, leaving[round].Load())
			}
		})
	}
	workers.Wait()
	requireNothingLeft(t, srv)
}

func TestThoseWhoGaveUpDoNotCount(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	for range 3 {
		_, err := barrier.NewDouble(srv.Client(t), "/b", 3).Enter(within(t, 200*time.Millisecond))
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	requireNothingLeft(t, srv)
}

func TestGivingUpJustBeforeTheOpeningDoesNotCount(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		ctx, giveUp := context.WithCancel(t.Context())
		first := start(ctx, barrier.NewDouble(srv.Client(t), "/b", 2).Enter).waits(t)
		c := srv.Client(t)
		opening := srv.Link(c).Hold(zktest.Frame.Creates, zktest.Under("/b/ready"))
		second := enter(t, c, 2)
		opening.Wait()
		giveUp()
		_, err := first.result(t)
		require.ErrorIs(t, err, context.Canceled)
		opening.Release()
		second.waits(t)
	})
}

func TestLeaveMeetsItsDeadlineWithoutSpinning(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		members := enterAll(t, c, c)
		late := enter(t, srv.Client(t), 2).passes(t)
		for _, member := range members {
			srv.Link(c).ResetFrames()
			began := time.Now()
			require.ErrorIs(t, member.Leave(within(t, time.Minute)), context.DeadlineExceeded)
			assert.Equal(t, time.Minute, time.Since(began))
			assert.Less(t, len(srv.Link(c).Requests()), 15)
		}
		// The late member keeps the round running by itself.
		later := enter(t, c, 2).passes(t)
		again := run(t.Context(), members[0].Leave).waits(t)
		leaving := run(t.Context(), late.Leave).waits(t)
		require.NoError(t, later.Leave(t.Context()))
		again.passes(t)
		leaving.passes(t)
		requireNothingLeft(t, srv)
	})
}

func TestRoundWhoseMembersDiedLetsNobodyThrough(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		dead := srv.Client(t)
		enterAll(t, dead, dead)
		require.NoError(t, dead.Close())
		require.Contains(t, srv.Paths(), "/b/ready")
		first := enter(t, srv.Client(t), 2).waits(t)
		enter(t, srv.Client(t), 2).passes(t)
		first.passes(t)
	})
}

func TestSlowLeaverSparesTheNextRound(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		slow, c := srv.Client(t), srv.Client(t)
		members := enterAll(t, slow, c)
		ending := srv.Link(slow).Hold(zktest.Frame.Deletes, zktest.Under("/b/ready"))
		leaving := run(t.Context(), members[0].Leave)
		// A stray keeps the folder from being swept between the rounds.
		_, err := c.Create(t.Context(), "/b/notes", nil)
		require.NoError(t, err)
		leaving.waits(t)
		srv.Link(c).Delay(10 * time.Millisecond)
		require.NoError(t, members[1].Leave(t.Context()))
		ending.Wait()
		enterAll(t, c, c)
		ending.Release()
		leaving.passes(t)
		assert.Contains(t, srv.Paths(), "/b/ready")
	})
}

func TestLeaveOutlastsAnEarlyDeleteOfReadyAndEndsWithADeath(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c, other := srv.Client(t), srv.Client(t)
		members := enterAll(t, c, other)
		leaving := run(t.Context(), members[0].Leave).waits(t)
		require.NoError(t, c.Delete(t.Context(), "/b/ready"))
		leaving.waits(t)
		srv.Link(other).Expire()
		leaving.passes(t)
		time.Sleep(time.Minute)
		assert.ErrorIs(t, members[1].Leave(t.Context()), framework.ErrSessionLost)
	})
}

func TestCancelledLastLeaverLeavesNothing(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	member := enter(t, srv.Client(t), 1).passes(t)
	require.ErrorIs(t, member.Leave(within(t, 0)), context.DeadlineExceeded)
	requireNothingLeft(t, srv)
}

func TestWaiterCountsOnceWhateverBefallsItsNode(t *testing.T) {
	for name, fault := range map[string]func(*testing.T, *zktest.Server, *framework.Client){
		"expiry": func(_ *testing.T, srv *zktest.Server, c *framework.Client) { srv.Link(c).Expire() },
		"node outlives the session": func(_ *testing.T, srv *zktest.Server, _ *framework.Client) {
			srv.Stop()
			time.Sleep(2 * zktest.SessionTimeout)
			srv.Start()
		},
		"folder deleted": func(t *testing.T, _ *zktest.Server, c *framework.Client) {
			require.NoError(t, c.Delete(t.Context(), "/b/"+onlyChild(t, c, "/b")))
			if err := c.Delete(t.Context(), "/b"); err != nil {
				require.ErrorIs(t, err, framework.ErrNotEmpty)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, srv *zktest.Server) {
				c := srv.Client(t)
				first := enter(t, c, 2).waits(t)
				fault(t, srv, c)
				first.waits(t)
				enter(t, srv.Client(t), 2).passes(t)
				first.passes(t)
			})
		})
	}
}

func onlyChild(t *testing.T, c *framework.Client, path string) string {
	names, _, err := c.Children(t.Context(), path)
	require.NoError(t, err)
	require.Len(t, names, 1)
	return names[0]
}

func TestDoubleSurvivesALostReplyToEachWrite(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	_, err := c.Create(t.Context(), "/b", []byte("kept"))
	require.NoError(t, err)
	for _, write := range [][]func(zktest.Frame) bool{
		{zktest.Frame.Creates},
		{zktest.Frame.Creates, zktest.Under("/b/ready")},
		{zktest.Frame.Deletes},
		{zktest.Frame.Deletes, zktest.Under("/b/ready")},
	} {
		fault := srv.Link(c).LoseNextReply(write...)
		require.NoError(t, enter(t, c, 1).passes(t).Leave(t.Context()))
		fault.Wait()
		assert.Equal(t, []string{"/b"}, srv.Paths())
	}
	data, _, err := c.Get(t.Context(), "/b")
	require.NoError(t, err)
	assert.Equal(t, "kept", string(data))
}

func TestStraysAreNotMembers(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		_, err := c.Put(t.Context(), "/b/notes", nil)
		require.NoError(t, err)
		first := enter(t, c, 2).waits(t)
		leaving := run(t.Context(), enter(t, c, 2).passes(t).Leave).waits(t)
		require.NoError(t, first.passes(t).Leave(t.Context()))
		leaving.passes(t)
	})
}

func TestLeaveTellsOfAnUnnoticedExpiry(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		ca := srv.Client(t)
		entered := make(chan *barrier.Member)
		go func() { m, _ := barrier.NewDouble(ca, "/d", 2).Enter(t.Context()); entered <- m }()
		b, err := barrier.NewDouble(srv.Client(t), "/d", 2).Enter(t.Context())
		require.NoError(t, err)
		a := <-entered
		srv.Link(ca).Refuse()
		srv.Link(ca).Expire()
		require.NoError(t, b.Leave(within(t, time.Second))) // It has not waited for a.
		time.AfterFunc(time.Second, srv.Link(ca).Heal)
		require.ErrorIs(t, a.Leave(within(t, time.Minute)), framework.ErrSessionLost)
	})
}
