package lock_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

func TestRevokeAsksTheHolderAlone(t *testing.T) {
	semBubble(t, func(t *testing.T, srv *zktest.Server) {
		c, other := srv.Client(t), srv.Client(t)
		m, rival := lock.NewMutex(c, lockPath), lock.NewMutex(other, lockPath)
		asked, err := rival.Revoke(t.Context())
		require.NoError(t, err)
		assert.Zero(t, asked)

		hold := acquire(t, m)
		work, stop := m.Revocable(t.Context(), hold.Fence())
		defer stop()
		later := acquireLater(bounded(t), rival)
		semSettle()
		all, err := m.Contenders(t.Context())
		require.NoError(t, err)
		_, err = other.Set(t.Context(), lockPath+"/"+all[0].Node, []byte("something else"))
		require.NoError(t, err)
		srv.Link(c).Cut()
		semSettle()
		require.NoError(t, work.Err())

		srv.Link(other).LoseNextReply(zktest.Frame.Writes)
		asked, err = rival.Revoke(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 1, asked)
		require.ErrorIs(t, awaitEnd(t, work), lock.ErrRevoked)
		semSettle()
		require.Empty(t, later, "a request takes nothing away")
		all, err = m.Contenders(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "__REVOKE__", string(all[0].Data))
		assert.Empty(t, all[1].Data)

		require.NoError(t, hold.Release())
		granted(t, later)
	})
}

func TestRevokeReachesEveryReaderEvenBeforeItListens(t *testing.T) {
	t.Parallel()
	rw := lock.NewRWMutex(zktest.NewServer(t).Client(t), lockPath)
	holds := []*framework.Hold{acquire(t, rw.Reader()), acquire(t, rw.Reader())}
	asked, err := rw.Revoke(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 2, asked)
	for _, hold := range holds {
		work, stop := rw.Revocable(t.Context(), hold.Fence())
		assert.ErrorIs(t, awaitEnd(t, work), lock.ErrRevoked)
		stop()
	}
}

func TestRevocableEndsWithItsHold(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	m := lock.NewMutex(srv.Client(t), lockPath)
	hold := acquire(t, m)
	foreign, stop := m.Revocable(t.Context(), zktest.Fence(t, -1))
	defer stop()
	require.ErrorContains(t, awaitEnd(t, foreign), "no holder")

	work, stop := m.Revocable(t.Context(), hold.Fence())
	defer stop()
	require.NoError(t, hold.Release())
	require.ErrorIs(t, awaitEnd(t, work), framework.ErrReleased)
	eventually(t, "no watch is left", func() bool { return srv.WatchCount() == 0 })
}
