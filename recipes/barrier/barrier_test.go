package barrier_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/barrier"
	"github.com/docent-go/docent/zktest"
)

func TestBarrierHoldsFromSetToLiftThroughLostReplies(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c, waiter := srv.Client(t), srv.Client(t)
	gate, wait := barrier.New(c, "/app/gate"), barrier.New(waiter, "/app/gate").Wait
	require.NoError(t, wait(t.Context()))
	require.NoError(t, gate.Lift(t.Context()))

	srv.Link(c).LoseNextReply(zktest.Frame.Creates, zktest.Op("create2"))
	require.NoError(t, gate.Set(t.Context()))
	require.NoError(t, gate.Set(t.Context()))
	require.ErrorIs(t, wait(within(t, 100*time.Millisecond)), context.DeadlineExceeded)

	waiting := run(t.Context(), wait)
	srv.Link(c).LoseNextReply(zktest.Frame.Deletes)
	require.NoError(t, gate.Lift(t.Context()))
	waiting.passes(t)
	requireNothingLeft(t, srv)
}

func TestWaiterPassesABriefLiftAndNothingElse(t *testing.T) {
	for name, outage := range map[string]func(*zktest.Link){
		"connected":    func(*zktest.Link) {},
		"disconnected": (*zktest.Link).Refuse,
		"expired":      func(link *zktest.Link) { link.Refuse(); link.Expire() },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, srv *zktest.Server) {
				c, waiter := srv.Client(t), srv.Client(t)
				gate, link := barrier.New(c, "/gate"), srv.Link(waiter)
				require.NoError(t, gate.Set(t.Context()))
				waiting := run(t.Context(), barrier.New(waiter, "/gate").Wait).waits(t)

				outage(link)
				_, err := c.Set(t.Context(), "/gate", []byte("garbage"))
				require.NoError(t, err)
				link.Heal()
				waiting.waits(t)

				outage(link)
				require.NoError(t, gate.Lift(t.Context()))
				require.NoError(t, gate.Set(t.Context()))
				link.Heal()
				waiting.passes(t)
			})
		})
	}
}

func TestCloseEndsEveryWait(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		gate := barrier.New(c, "/gate")
		require.NoError(t, gate.Set(t.Context()))
		party, member := join(t, c, 2, "a"), enterAll(t, c, c)[0]
		var waits []*pending[struct{}]
		for _, wait := range []func(context.Context) error{
			gate.Wait, member.Leave,
			func(ctx context.Context) error { _, err := party.Await(ctx); return err },
			func(ctx context.Context) error { _, err := barrier.NewDouble(c, "/other", 2).Enter(ctx); return err },
		} {
			waits = append(waits, run(t.Context(), wait).waits(t))
		}
		require.NoError(t, c.Close())
		for _, wait := range waits {
			_, err := wait.result(t)
			assert.ErrorIs(t, err, framework.ErrClosed)
		}
		assert.NoError(t, party.Close())
	})
}

func TestBadArgumentsAndRefusalsAreReported(t *testing.T) {
	t.Parallel()
	c, ctx := zktest.NewServer(t).Client(t), within(t, time.Minute)
	assert.ErrorIs(t, barrier.New(c, "gate").Wait(ctx), framework.ErrInvalidPath)
	_, err := barrier.NewDouble(c, "/b", 0).Enter(ctx)
	assert.ErrorIs(t, err, framework.ErrInvalidArgument)
	_, err = barrier.NewCyclic(c, "/c/", 1).Join(ctx, "a")
	assert.ErrorIs(t, err, framework.ErrInvalidPath)

	_, err = c.Create(ctx, "/shut", nil, framework.NodeACL(framework.WorldACL(framework.PermRead)))
	require.NoError(t, err)
	_, err = barrier.NewDouble(c, "/shut", 1).Enter(ctx)
	assert.ErrorIs(t, err, framework.ErrNoAuth)
	_, err = barrier.NewCyclic(c, "/shut", 1).Join(ctx, "a")
	assert.ErrorIs(t, err, framework.ErrNoAuth)
}

func TestLeaveReportsAFolderThatItMayNotWrite(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	_, err := c.Create(t.Context(), "/b", nil, framework.NodeACL(framework.WorldACL(framework.PermAll&^framework.PermWrite)))
	require.NoError(t, err)
	err = enter(t, c, 1).passes(t).Leave(t.Context())
	assert.ErrorIs(t, err, framework.ErrNoAuth)
}

func TestNodesCarryTheACLUnderANewNamespaceAndCallsAreTraced(t *testing.T) {
	t.Parallel()
	srv, recorder, ctx := zktest.NewServer(t), tracetest.NewSpanRecorder(), t.Context()
	acl := []framework.ACL{framework.DigestACL(framework.PermAll, "app", "secret"), framework.WorldACL(framework.PermRead)}
	auth := framework.WithDigestAuth("app", "secret")
	c := srv.Client(t, auth, framework.WithACL(acl...), framework.WithNamespace("/new/space"),
		framework.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))))
	gate := barrier.New(c, "/deep/gate", barrier.WithName("start"))
	require.NoError(t, gate.Set(ctx))
	member := enter(t, c, 1).passes(t)
	party, secret := join(t, c, 2, "a"), join(t, c, 2, "private id")
	waiting := start(ctx, party.Await)
	eventually(t, func() bool { return len(srv.Paths()) == 13 })

	root := srv.Client(t, auth)
	for _, path := range srv.Paths() {
		got, _, err := root.GetACL(ctx, path)
		require.NoError(t, err)
		assert.ElementsMatch(t, acl, got, path)
	}

	require.NoError(t, secret.Close())
	requireBroken(t, waiting, "private id")
	require.NoError(t, member.Leave(ctx))
	require.NoError(t, gate.Lift(ctx))
	require.NoError(t, gate.Wait(ctx))
	failures := map[string]string{}
	for _, span := range recorder.Ended() {
		if !span.Parent().IsValid() {
			failures[span.Name()] = span.Status().Description
		}
	}
	assert.Equal(t, map[string]string{
		"barrier.set": "", "barrier.lift": "", "barrier.wait": "", "barrier.enter": "", "barrier.leave": "",
		"barrier.join": "", "barrier.await": barrier.ErrBroken.Error(),
	}, failures)
}

func TestWaitOnALaggingServerSeesTheLatestSet(t *testing.T) {
	t.Parallel()
	e := zktest.NewEnsemble(t)
	ctx := t.Context()
	follower := e.Followers()[0]
	keeper, waiter := barrier.New(e.Leader().Client(t), "/b"), follower.Client(t)
	require.NoError(t, keeper.Set(ctx))
	require.NoError(t, waiter.Sync(ctx, "/"))
	follower.Partition()
	require.NoError(t, keeper.Lift(ctx))
	require.NoError(t, keeper.Set(ctx)) // Closed from here on, and Wait begins only now.
	time.AfterFunc(300*time.Millisecond, e.Heal)
	require.ErrorIs(t, barrier.New(waiter, "/b").Wait(within(t, 8*time.Second)), context.DeadlineExceeded)
}
