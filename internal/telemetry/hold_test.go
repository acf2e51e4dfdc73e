package telemetry_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

// awaitReply waits until the server has answered one of p's requests that match.
func (p *process) awaitReply(match func(zktest.Frame) bool) {
	p.t.Helper()
	require.Eventually(p.t, func() bool {
		for _, f := range p.link.Frames() {
			if f.Kind == zktest.Reply && match(f) {
				return true
			}
		}
		return false
	}, 30*time.Second, 2*time.Millisecond)
}

func TestWaitShowsItsPlaceAndLinksToTheHolder(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	holder, waiter, peer := newProcess(t, srv), newProcess(t, srv), srv.Client(t)
	opts := []lock.Option{lock.WithName("orders"), lock.PropagateTrace(), lock.WithData([]byte("me"))}
	m := lock.NewMutex(holder.Client, "/a", opts...)
	hold, err := m.Acquire(t.Context())
	require.NoError(t, err)
	between, err := peer.Create(t.Context(), "/a/x-lock-", []byte("\xff\ntraceparent: 00-junk"), framework.Ephemeral(), framework.Sequential())
	require.NoError(t, err)

	ctx, request := waiter.tracer.Start(t.Context(), "request")
	done := make(chan error)
	var token int64
	go func() {
		done <- lock.NewMutex(waiter.Client, "/a", opts...).Do(ctx, func(ctx context.Context, fence framework.Fence) error {
			token = fence.Token()
			_, err := waiter.Put(ctx, "/data", nil, fence)
			return err
		})
	}()
	waiter.awaitReply(func(f zktest.Frame) bool { return f.Op == "getData" && !f.Watch && f.Path != between })
	waiter.await(1, "zookeeper.lock.waiters", "zookeeper.recipe.name", "orders")
	contenders, err := m.Contenders(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "me", string(contenders[0].Data))
	require.NoError(t, peer.Delete(t.Context(), between))
	require.NoError(t, hold.Release())
	require.NoError(t, <-done)

	wait, held := waiter.span("lock.acquire"), waiter.span("lock.hold")
	assert.Equal(t, request.SpanContext(), wait.Parent())
	assert.Equal(t, request.SpanContext(), held.Parent())
	assert.Equal(t, wait.SpanContext(), waiter.span("create").Parent())
	assert.Equal(t, held.SpanContext(), waiter.span("put").Parent())
	assert.Equal(t, map[string]string{
		"zookeeper.recipe.kind": "mutex", "zookeeper.recipe.name": "orders", "zookeeper.path": "/a", "zookeeper.outcome": "granted",
		"zookeeper.lock.position": "2", "zookeeper.lock.holder": attrs(holder.span("lock.hold"))["zookeeper.lock.node"],
	}, attrs(wait))
	assert.Subset(t, attrs(held), map[string]string{"zookeeper.lock.token": strconv.FormatInt(token, 10), "zookeeper.lock.end_reason": "released"})
	require.Len(t, wait.Links(), 1)
	assert.Equal(t, holder.span("lock.acquire").SpanContext().WithRemote(true), wait.Links()[0].SpanContext)

	assert.Zero(t, waiter.total("zookeeper.lock.waiters"))
	assert.EqualValues(t, 1, waiter.total("zookeeper.lock.wait.duration", "zookeeper.outcome", "granted", "zookeeper.recipe.name", "orders"))
	assert.EqualValues(t, 1, waiter.total("zookeeper.lock.hold.duration", "zookeeper.recipe.kind", "mutex"))
	assert.Zero(t, waiter.total("zookeeper.lock.holds.lost"))
}

func TestSemaphoreAndHerdNameAHolder(t *testing.T) {
	t.Parallel()
	srv := zktest.NewServer(t)
	p := newProcess(t, srv)
	sem := lock.NewSemaphore(p.Client, "/a", 2)
	first, err := sem.Acquire(t.Context())
	require.NoError(t, err)
	_, err = sem.Acquire(t.Context())
	require.NoError(t, err)
	require.NoError(t, first.Release())
	assert.Subset(t, attrs(p.named("lock.acquire")[1]), map[string]string{
		"zookeeper.lock.position": "1", "zookeeper.lock.holder": attrs(p.span("lock.hold"))["zookeeper.lock.node"],
	})

	p = newProcess(t, srv)
	herd := lock.NewHerd(p.Client, "/b")
	first, err = herd.Acquire(t.Context())
	require.NoError(t, err)
	_, err = herd.TryAcquire(t.Context())
	require.ErrorIs(t, err, lock.ErrBusy)
	require.NoError(t, first.Release())
	assert.Equal(t, attrs(p.span("lock.hold"))["zookeeper.lock.node"], attrs(p.named("lock.acquire")[1])["zookeeper.lock.holder"])
}

func TestNodeDataIsUntouchedByDefault(t *testing.T) {
	t.Parallel()
	p := newProcess(t, zktest.NewServer(t))
	m := lock.NewMutex(p.Client, "/a")
	_, err := m.Acquire(t.Context())
	require.NoError(t, err)
	contenders, err := m.Contenders(t.Context())
	require.NoError(t, err)
	data, _, err := p.Get(t.Context(), "/a/"+contenders[0].Node)
	require.NoError(t, err)
	assert.Empty(t, data)
}

func TestOutcomesOfAWait(t *testing.T) {
	t.Parallel()
	p := newProcess(t, zktest.NewServer(t))
	m := lock.NewMutex(p.Client, "/a")
	_, err := m.Acquire(t.Context())
	require.NoError(t, err)
	_, err = m.TryAcquire(t.Context())
	require.ErrorIs(t, err, lock.ErrBusy)
	_, err = m.Acquire(t.Context(), lock.MaxWait(20*time.Millisecond))
	require.ErrorIs(t, err, lock.ErrBusy)

	waits := p.named("lock.acquire")
	require.Len(t, waits, 3)
	for i, want := range []struct {
		outcome string
		status  codes.Code
	}{{"granted", codes.Unset}, {"busy", codes.Unset}, {"timeout", codes.Error}} {
		assert.Equal(t, want.outcome, attrs(waits[i])["zookeeper.outcome"])
		assert.Equal(t, want.status, waits[i].Status().Code)
	}
	assert.Equal(t, "1", attrs(waits[1])["zookeeper.lock.position"])
}

func TestLostSessionEndsTheHoldsSpanInError(t *testing.T) {
	t.Parallel()
	p := newProcess(t, zktest.NewServer(t))
	err := lock.NewHerd(p.Client, "/a").Do(t.Context(), func(ctx context.Context, _ framework.Fence) error {
		p.link.Expire()
		<-ctx.Done()
		return nil
	})
	require.ErrorIs(t, err, framework.ErrHoldLost)
	held := p.span("lock.hold")
	assert.Equal(t, codes.Error, held.Status().Code)
	assert.Subset(t, attrs(held), map[string]string{"zookeeper.lock.end_reason": "session_lost", "error.type": "hold_lost"})
	p.await(1, "zookeeper.lock.holds.lost", "zookeeper.lock.end_reason", "session_lost", "zookeeper.recipe.kind", "herd")
}

func TestATermIsNotOneEndlessTrace(t *testing.T) {
	t.Parallel()
	p := newProcess(t, zktest.NewServer(t))
	ctx, service := p.tracer.Start(t.Context(), "service")
	hold, err := p.Contend(ctx, framework.Claim{Kind: "election", Path: "/a", Term: true,
		Wait: func(ctx context.Context, s *framework.Session) (framework.Grant, error) {
			node, err := s.Create(ctx, "/a", nil, framework.Ephemeral(), framework.Protected())
			return framework.Grant{Nodes: []string{node}}, err
		}})
	require.NoError(t, err)
	require.NoError(t, hold.Do(ctx, func(ctx context.Context, _ framework.Fence) error {
		assert.EqualValues(t, 1, p.total("zookeeper.leader.leading"))
		return p.Sync(ctx, "/")
	}))

	campaign, term := p.span("leader.campaign"), p.span("leader.term")
	traces := map[trace.TraceID]bool{service.SpanContext().TraceID(): true}
	for _, name := range []string{"leader.campaign", "leader.term", "sync"} {
		assert.False(t, p.span(name).Parent().IsValid(), name)
		traces[p.span(name).SpanContext().TraceID()] = true
	}
	assert.Len(t, traces, 4)
	assert.Equal(t, service.SpanContext(), campaign.Links()[0].SpanContext)
	assert.Equal(t, campaign.SpanContext(), term.Links()[0].SpanContext)
	assert.Zero(t, p.total("zookeeper.leader.leading"))
	assert.EqualValues(t, 2, p.total("zookeeper.leader.changes"))
}
