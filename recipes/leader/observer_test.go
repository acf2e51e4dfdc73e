package leader_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/zktest"
)

func TestFollowReportsEachLeaderThroughAnExpiryAndNeverWrites(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, candidates := srv.Client(t), srv.Client(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	observer := leader.NewObserver(c, path)
	pull, stop := iter.Pull2(observer.Follow(ctx))
	defer stop()
	next := func() leader.Status {
		status, err, ok := pull()
		require.True(t, ok)
		require.NoError(t, err)
		return status
	}
	assert.True(t, next().Vacant)
	_, err := observer.Leader(ctx)
	assert.ErrorIs(t, err, leader.ErrNoLeader)

	_, err = candidates.Put(ctx, path+"/notes", nil)
	require.NoError(t, err)
	a, b := stand(t, candidates, "a"), stand(t, candidates, "b")
	first := next().Leader
	assert.Equal(t, "a", first.ID)
	assert.Equal(t, receive(t, a.terms).fence.Token(), first.Token)
	srv.Link(c).Expire()
	a.withdraw()
	assert.Equal(t, "b", next().Leader.ID)
	b.withdraw()
	assert.Equal(t, leader.Status{Vacant: true}, next())
	assert.Empty(t, srv.Link(c).Requests(zktest.Frame.Writes))

	require.NoError(t, c.Close())
	_, err, _ = pull()
	assert.ErrorIs(t, err, framework.ErrClosed)
}

func TestFollowIsNotWokenByOtherCandidates(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c, candidates := srv.Client(t), srv.Client(t)
		stand(t, candidates, "a")
		for _, err := range leader.NewObserver(c, path).Follow(t.Context()) {
			require.NoError(t, err)
			time.Sleep(time.Second)
			stand(t, candidates, "b").withdraw()
			break
		}
		time.Sleep(time.Second)
		assert.Empty(t, srv.Link(c).Notifications())
	})
}
