package zktest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, done, time.Minute, 5*time.Millisecond)
}

func TestEachClientHasALinkOfItsOwn(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	a, b := srv.Client(t), srv.Client(t)
	first, kept := a.SessionID(), b.SessionID()

	srv.Link(a).Expire()
	eventually(t, func() bool { return a.SessionID() != first && a.SessionID() != 0 })
	assert.Equal(t, kept, b.SessionID())
	assert.Panics(t, func() { zktest.NewServer(t).Link(a) })
}

func TestWriteOutlivesARestart(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	_, err := c.Put(t.Context(), "/config", []byte("v1"))
	require.NoError(t, err)

	srv.Stop()
	srv.Start()

	data, _, err := c.Get(t.Context(), "/config")
	require.NoError(t, err)
	assert.Equal(t, "v1", string(data))
}

func TestSessionIsLostBehindAPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c := srv.Client(t, framework.WithSessionTimeout(30*time.Second))
		first := c.SessionID()

		srv.Link(c).Partition()
		time.Sleep(31 * time.Second) // on the bubble's clock, so at once
		assert.Equal(t, framework.Lost, c.State())

		srv.Link(c).Heal()
		_, err := c.Put(t.Context(), "/back", nil)
		require.NoError(t, err)
		assert.NotEqual(t, first, c.SessionID())
	})
}

func TestReadIsRepeatedAfterALostReply(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	_, err := c.Put(t.Context(), "/config", []byte("v1"))
	require.NoError(t, err)

	fault := srv.Link(c).LoseNextReply(zktest.Op("getData"), zktest.Under("/config"))
	data, _, err := c.Get(t.Context(), "/config")
	fault.Wait()

	require.NoError(t, err)
	assert.Equal(t, "v1", string(data))
	assert.Len(t, srv.Link(c).Requests(zktest.Op("getData")), 2)
}

func TestCleanupClosesAClientWhoseLinkIsBroken(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	var c *framework.Client
	t.Run("broken", func(t *testing.T) {
		c = srv.Client(t)
		srv.Link(c).Hold()
		srv.Link(c).Partition()
	})
	assert.Equal(t, framework.Closed, c.State())
	assert.Contains(t, lines(srv.Link(c).Frames()), "request close")
}

func TestClientMovesWhenItsMemberStops(t *testing.T) {
	t.Parallel()
	ens := zktest.NewEnsemble(t)
	follower := ens.Followers()[0]
	c := follower.Client(t)
	link := ens.Link(c)
	require.Same(t, follower, ens.MemberOf(link))
	session := c.SessionID()

	link.Unpin()
	follower.Stop()

	_, _, err := c.Get(t.Context(), "/")
	require.NoError(t, err)
	assert.NotSame(t, follower, ens.MemberOf(link))
	assert.Equal(t, session, c.SessionID())
}

func TestFenceLastsAsLongAsItsTest(t *testing.T) {
	var fence framework.Fence
	t.Run("holder", func(t *testing.T) {
		fence = zktest.Fence(t, 42)
		assert.EqualValues(t, 42, fence.Token())
		assert.NoError(t, fence.Context().Err())
	})
	assert.ErrorIs(t, fence.Context().Err(), context.Canceled)
}
