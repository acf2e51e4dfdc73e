package group_test

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/group"
	"github.com/docent-go/docent/recipes/node"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	path     = "/app/group"
	patience = time.Minute
	poll     = 5 * time.Millisecond
)

func join(t *testing.T, c *framework.Client, id string, payload int) *group.Member[int] {
	t.Helper()
	m, err := group.Join(t.Context(), c, path, id, payload, codec.JSON[int]())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return m
}

// awaitMembers follows the view until it shows these payloads, with -1 for an unreadable one.
func awaitMembers(t *testing.T, view *group.View[int], want map[string]int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	got := map[string]int{}
	for peers := range view.Changes(ctx) {
		clear(got)
		for _, peer := range peers {
			if got[peer.ID] = peer.Payload; peer.Err != nil {
				got[peer.ID] = -1
			}
		}
		if maps.Equal(want, got) {
			return
		}
	}
	require.Failf(t, "the view never showed the members", "want %v, got %v", want, got)
}

func awaitNothing(t *testing.T, srv *zktest.Server) {
	t.Helper()
	require.Eventually(t, func() bool { return len(srv.Paths()) == 0 && srv.WatchCount() == 0 }, patience, poll)
}

func TestViewFollowsMembersFromBeforeTheGroupExists(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	view, err := group.Watch(t.Context(), srv.Client(t), path, codec.JSON[int]())
	require.NoError(t, err)
	assert.Empty(t, view.Members())

	a, b := join(t, srv.Client(t), "../a/%", 1), join(t, srv.Client(t), "b", 2)
	require.Len(t, b.Members(), 2)
	assert.Equal(t, "../a/%", b.Members()[0].ID)
	require.NoError(t, a.Set(t.Context(), 3))
	awaitMembers(t, view, map[string]int{"../a/%": 3, "b": 2})
	peer, ok := view.Get("../a/%")
	assert.True(t, ok)
	assert.Equal(t, 3, peer.Payload)

	require.NoError(t, a.Close())
	require.NoError(t, b.Close())
	awaitMembers(t, view, nil)
	require.NoError(t, view.Close())
	awaitNothing(t, srv)
}

func TestMemberSurvivesReconnectsLostSessionsAndOperators(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, other := srv.Client(t), srv.Client(t)
	a, b := join(t, c, "a", 0), join(t, other, "b", 0)
	for i, fault := range []func(){
		srv.Link(c).Cut,
		srv.Link(c).Expire,
		func() {
			_, err := other.Txn(t.Context(), framework.DeleteOp(path+"/a"), framework.DeleteOp(path+"/b"), framework.DeleteOp(path))
			require.NoError(t, err)
		},
	} {
		fault()
		require.NoError(t, a.Set(t.Context(), i+1))
		require.NoError(t, b.Set(t.Context(), i+1))
		awaitMembers(t, a.View, map[string]int{"a": i + 1, "b": i + 1})
		awaitMembers(t, b.View, map[string]int{"a": i + 1, "b": i + 1})
		peer, _ := b.Get("a")
		assert.Equal(t, c.SessionID(), peer.SessionID)
	}
}

func TestStraysAreNoMembersAndBadPayloadsHideNobody(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	m := join(t, c, "a", 1)
	_, err := c.Txn(t.Context(), framework.CreateOp(path+"/README", []byte("7")),
		framework.CreateOp(path+"/java", []byte("10.0.0.5"), framework.Ephemeral()),
		framework.CreateOp(path+"/silent", nil, framework.Ephemeral()))
	require.NoError(t, err)
	awaitMembers(t, m.View, map[string]int{"a": 1, "java": -1, "silent": -1})
}

func TestAnIDGoesToItsNextClaimantWhenTheSessionEnds(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	first, second := srv.Client(t), srv.Client(t)
	old := join(t, first, "a", 1)
	watching := srv.Link(second).Hold(zktest.Op("exists"))
	go func() {
		watching.Wait()
		srv.Link(first).Partition()
		srv.Link(first).Expire()
		watching.Release()
	}()
	successor := join(t, second, "a", 2)
	srv.Link(first).Heal()
	require.Eventually(t, func() bool { return errors.Is(old.Err(), node.ErrTaken) }, patience, poll)
	awaitMembers(t, old.View, map[string]int{"a": 2})
	require.NoError(t, old.Close())
	_, stat, err := second.Get(t.Context(), path+"/a")
	require.NoError(t, err)
	assert.Equal(t, second.SessionID(), stat.EphemeralOwner)
	assert.NoError(t, successor.Err())
}

func TestAFolderThatMayNotBeListedDoesNotPassForEmpty(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	_, err := c.Create(t.Context(), "/hidden", nil, framework.NodeACL(framework.WorldACL(framework.PermAll&^framework.PermRead)))
	require.NoError(t, err)
	_, err = group.Watch(t.Context(), c, "/hidden", codec.JSON[int]())
	assert.ErrorIs(t, err, framework.ErrNoAuth)
}

func TestBadArguments(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	_, err := group.Join(t.Context(), c, path, "", 1, codec.JSON[int]())
	assert.ErrorIs(t, err, framework.ErrInvalidArgument)
	_, err = group.Join(t.Context(), c, "", "a", 1, codec.JSON[int]())
	assert.ErrorIs(t, err, framework.ErrInvalidPath)
	assert.ErrorIs(t, group.NewPartitioner(c, "", "a", nil).Run(t.Context(), nil), framework.ErrInvalidPath)
	assert.ErrorIs(t, group.NewPartitioner(c, path, "", nil).Run(t.Context(), nil), framework.ErrInvalidArgument)
}

func TestJoinIsOneTrace(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	join(t, zktest.NewServer(t).Client(t, framework.WithTracerProvider(tracers)), "a", 1)
	ended := spans.Ended()
	root := ended[len(ended)-1]
	assert.Equal(t, "group.join", root.Name())
	assert.Equal(t, "node.keep", ended[0].Name())
	assert.Equal(t, root.SpanContext(), ended[0].Parent())
}
