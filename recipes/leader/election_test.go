package leader_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/retry"
	"github.com/docent-go/docent/zktest"
)

var errBoom = errors.New("boom")

func succeed(context.Context, framework.Fence) error { return nil }

func TestCandidatesLeadInOrderOfArrival(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	var runners []*runner
	for _, id := range []string{"a", "eu/b ✂", ""} {
		runners = append(runners, stand(t, srv.Client(t), id))
	}
	var token int64
	for _, r := range runners {
		term := receive(t, r.terms)
		assert.Greater(t, term.fence.Token(), token)
		token = term.fence.Token()
		r.withdraw()
		assert.ErrorIs(t, receive(t, r.result), context.Canceled)
	}
	eventually(t, func() bool { return len(srv.Paths()) == 0 && srv.WatchCount() == 0 })
}

func TestFailureResignsLogsAndBacksOff(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		var log bytes.Buffer
		c := srv.Client(t, framework.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		var starts []time.Time
		err := leader.New(c, path, "a").Run(t.Context(), func(context.Context, framework.Fence) error {
			switch starts = append(starts, time.Now()); len(starts) {
			case 30:
				time.Sleep(time.Hour)
			case 31:
				return nil
			}
			return errors.Join(errBoom, framework.ErrHoldLost) // of some other lock
		})
		require.NoError(t, err)
		require.NoError(t, c.Close())
		assert.Equal(t, 30, strings.Count(log.String(), "boom"))
		assert.GreaterOrEqual(t, starts[1].Sub(starts[0]), 50*time.Millisecond)
		assert.GreaterOrEqual(t, starts[29].Sub(starts[28]), 5*time.Second)
		assert.Less(t, starts[30].Sub(starts[29]), time.Hour+time.Second, "a long term starts the pauses afresh")
	})
}

func TestFinalFailuresEndRun(t *testing.T) {
	t.Parallel()
	c := zktest.NewServer(t).Client(t)
	calls := 0
	fail := func(err error) func(context.Context, framework.Fence) error {
		return func(context.Context, framework.Fence) error { calls++; return err }
	}
	assert.ErrorIs(t, leader.New(c, path, "a").Run(t.Context(), fail(retry.Permanent(errBoom))), errBoom)
	assert.Equal(t, 1, calls)
	assert.ErrorIs(t, leader.New(c, path, "a", leader.WithRetry(retry.NTimes(2, 0))).Run(t.Context(), fail(errBoom)), errBoom)
	assert.Equal(t, 4, calls)
	assert.Panics(t, func() {
		_ = leader.New(c, path, "a").Run(t.Context(), func(context.Context, framework.Fence) error { panic(errBoom) })
	})
	awaitLine(t, c)

	assert.ErrorIs(t, leader.New(c, "no/slash", "a").Run(t.Context(), succeed), framework.ErrInvalidPath)
	assert.ErrorIs(t, leader.New(c, path, "a").Run(t.Context(), nil), framework.ErrInvalidArgument)
	_, err := c.Create(t.Context(), "/shut", nil, framework.NodeACL(framework.WorldACL(framework.PermRead)))
	require.NoError(t, err)
	assert.ErrorIs(t, leader.New(c, "/shut", "a").Run(t.Context(), succeed), framework.ErrNoAuth)
}

func TestSuccessorWaitsForTheFunctionToReturn(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		election := leader.New(srv.Client(t), path, "a")
		var rival *runner
		err := election.Run(t.Context(), func(ctx context.Context, _ framework.Fence) error {
			rival = stand(t, srv.Client(t), "b")
			election.Resign()
			assert.ErrorIs(t, context.Cause(ctx), leader.ErrResigned)
			time.Sleep(time.Minute)
			assert.Empty(t, rival.terms)
			return retry.Permanent(errBoom)
		})
		require.ErrorIs(t, err, errBoom)
		receive(t, rival.terms)
	})
}

func TestResigningTwiceStandsAgainOnce(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	c := srv.Client(t)
	a, b := stand(t, c, "a"), stand(t, srv.Client(t), "b")
	receive(t, a.terms)
	a.Resign()
	a.Resign()
	receive(t, b.terms)
	awaitLine(t, c, "b", "a")
	b.withdraw()
	assert.NoError(t, receive(t, a.terms).ctx.Err())
}

func TestShutdownEndsACampaignAndCloseEndsATerm(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	first, second := srv.Client(t), srv.Client(t)
	a, b := stand(t, first, "a"), stand(t, second, "b")
	term := receive(t, a.terms)
	require.NoError(t, second.Shutdown(t.Context()))
	assert.ErrorIs(t, receive(t, b.result), framework.ErrClosed)
	require.NoError(t, first.Close())
	assert.ErrorIs(t, context.Cause(term.ctx), framework.ErrHoldLost)
	assert.ErrorIs(t, receive(t, a.result), framework.ErrClosed)
}

func TestShutdownCutsAPauseShort(t *testing.T) {
	inBubble(t, func(t *testing.T, srv *zktest.Server) {
		c := srv.Client(t)
		began := time.Now()
		time.AfterFunc(time.Second, func() { assert.NoError(t, c.Shutdown(context.Background())) })
		err := leader.New(c, path, "a", leader.WithRetry(retry.NTimes(1, time.Hour))).Run(t.Context(),
			func(context.Context, framework.Fence) error { return errBoom })
		assert.ErrorIs(t, err, framework.ErrClosed)
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestNodesCarryTheACLUnderANewNamespace(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	auth, acl := framework.WithDigestAuth("app", "secret"), []framework.ACL{
		framework.DigestACL(framework.PermAll, "app", "secret"), framework.WorldACL(framework.PermRead),
	}
	c := srv.Client(t, auth, framework.WithACL(acl...), framework.WithNamespace("/new/space"))
	receive(t, stand(t, c, "a").terms)
	newLatch(t, c, "b")
	awaitLine(t, c, "a", "b")

	root, paths := srv.Client(t, auth), srv.Paths()
	require.Len(t, paths, 6)
	for _, node := range paths {
		got, _, err := root.GetACL(t.Context(), node)
		require.NoError(t, err)
		assert.ElementsMatch(t, acl, got, node)
	}
	// These are Curator's names.
	nodes := strings.Join(paths, "\n")
	assert.Regexp(t, `/new/space/app/election/_c_[0-9a-f-]{36}-lock-0000000000`, nodes)
	assert.Regexp(t, `/new/space/app/election/_c_[0-9a-f-]{36}-latch-0000000001`, nodes)
}

func TestCampaignAndTermAreTraced(t *testing.T) {
	t.Parallel()
	recorder := tracetest.NewSpanRecorder()
	c := zktest.NewServer(t).Client(t, framework.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))))
	for _, err := range leader.NewObserver(c, path).Follow(t.Context()) {
		require.NoError(t, err)
		break
	}
	require.Empty(t, recorder.Ended(), "following is background traffic")
	require.NoError(t, leader.New(c, path, "a", leader.WithName("jobs")).Run(t.Context(), succeed))
	names := map[string]string{}
	for _, span := range recorder.Ended() {
		for _, attr := range span.Attributes() {
			if attr.Key == "zookeeper.recipe.name" {
				names[span.Name()] = attr.Value.AsString()
			}
		}
	}
	assert.Equal(t, map[string]string{"leader.campaign": "jobs", "leader.term": "jobs"}, names)
}
