package framework_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// zk.Conn gives up on a handshake after 20/3 of the session timeout.
func TestOneSessionFollowsAVeryLongOutage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c := srv.Client(t, framework.WithSessionTimeout(30*time.Second))
		link := srv.Link(c)
		link.Refuse()
		time.Sleep(5 * time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		states := c.States(ctx)
		link.Heal()
		var seen []string
		ids := map[int64]bool{}
		for change := range states {
			seen = append(seen, fmt.Sprintf("%v %x %v", change.State, change.SessionID, change.Err))
			if change.State == framework.Reconnected {
				ids[change.SessionID] = true
			}
		}
		assert.Len(t, ids, 1, "%q", seen)
	})
}

func TestRecursiveDeleteSparesATreeMadeSince(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		srv := zktest.NewServer(t, zktest.InMemory())
		c, other := srv.Client(t), srv.Client(t)
		_, err := other.Put(t.Context(), "/job/a", []byte("old"))
		require.NoError(t, err)
		reply := srv.Link(c).HoldIncoming(zktest.Frame.Deletes)
		done := make(chan error)
		go func() { done <- c.Delete(t.Context(), "/job", framework.Recursive(), framework.Guaranteed()) }()
		reply.Wait()
		require.Empty(t, srv.Paths())
		_, err = other.Put(t.Context(), "/job/a", []byte("new"))
		require.NoError(t, err)
		srv.Link(c).Cut()
		reply.Release()
		require.ErrorIs(t, <-done, framework.ErrUnknownOutcome)
		time.Sleep(time.Second)
		assert.Equal(t, []string{"/job", "/job/a"}, srv.Paths())
	})
}

func TestAnotherCallsErrorAsCauseIsNotThisCallsVerdict(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	_, err := c.Put(t.Context(), "/there", []byte("x"))
	require.NoError(t, err)
	_, _, missing := c.Get(t.Context(), "/missing")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(missing) // as an errgroup does when a sibling fails

	_, _, err = c.Exists(ctx, "/there")
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, framework.ErrNoNode)
	_, err = framework.NewValue(c, "/there", codec.String()).Update(ctx, func(s string) (string, error) { return s, nil })
	assert.ErrorIs(t, err, context.Canceled)
}
