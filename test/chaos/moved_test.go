//go:build linux

package chaos

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// A follower pairs a commit with a waiting request by session and xid alone. If a
// new connection used an xid again, its write could get an older write's result.
func TestWriteNeverGetsTheResultOfAnEarlierConnection(t *testing.T) {
	r := newRig(t, time.Hour)
	leader, via := r.leader(), newRoute(r.Ensemble)
	laggard, other := after(leader, 1), r.Members()[leader].Client(t)
	via.confine(leader)
	c, err := framework.Connect(t.Context(), via.servers, framework.WithSessionTimeout(time.Minute))
	require.NoError(t, err)
	defer c.Close()

	// The client must see no newer zxid, or the follower would turn it away.
	via.links[leader].HoldIncoming(func(zktest.Frame) bool { return true })
	r.Members()[laggard].Pause()
	for range 40 { // These are quick to receive, and slow to apply.
		_, err := other.Txn(t.Context(), slices.Repeat([]framework.Op{framework.SetOp(fencedNode, nil)}, 5000)...)
		require.NoError(t, err)
	}
	_, _, changed, err := other.WatchData(t.Context(), fencedNode)
	require.NoError(t, err)
	first, cancel := context.WithCancel(t.Context())
	go func() {
		<-changed
		cancel()
	}()
	_, err = c.Set(first, fencedNode, nil)
	require.Error(t, err)

	// The second write arrives while the follower has yet to apply the first.
	via.confine(laggard)
	r.await("the client to notice", func() bool { return !c.State().IsConnected() })
	r.Members()[laggard].Resume()
	_, err = c.Set(t.Context(), "/missing", nil)
	assert.ErrorIs(t, err, framework.ErrNoNode)
}
