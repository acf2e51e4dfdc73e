package telemetry_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

const duration = "db.client.operation.duration"

func TestOneClientSpanCoversAnOperationsRetries(t *testing.T) {
	t.Parallel()
	p := newProcess(t, zktest.NewServer(t), framework.WithNamespace("app"))
	ctx, request := p.tracer.Start(t.Context(), "request")
	_, err := p.Put(ctx, "/a/b", nil)
	require.NoError(t, err)
	p.link.LoseNextReply(zktest.Op("getData"))
	_, _, err = p.Get(ctx, "/a/b")
	require.NoError(t, err)

	require.Len(t, p.spans.Ended(), 2)
	span := p.span("getData")
	assert.Equal(t, "getData /app", span.Name())
	assert.Equal(t, trace.SpanKindClient, span.SpanKind())
	assert.Equal(t, request.SpanContext(), span.Parent())
	assert.Equal(t, codes.Unset, span.Status().Code)
	assert.Equal(t, framework.ScopeName, span.InstrumentationScope().Name)
	assert.Subset(t, attrs(span), map[string]string{
		"db.system.name": "zookeeper", "db.operation.name": "getData", "db.namespace": "/app",
		"server.address": "127.0.0.1", "network.peer.address": "127.0.0.1", "zookeeper.path": "/a/b",
	})
	require.Len(t, span.Events(), 2)
	assert.Equal(t, "2", asMap(span.Events()[1].Attributes)["zookeeper.attempt"])

	assert.EqualValues(t, 1, p.total(duration, "db.operation.name", "getData", "error.type", ""))
	assert.EqualValues(t, 1, p.total(duration, "db.operation.name", "put"))
	assert.GreaterOrEqual(t, p.total("zookeeper.operation.retries"), int64(1))
	assert.EqualValues(t, 1, p.total("zookeeper.connection.reconnects"))
}

func TestOnlyAFinalFailureIsAnError(t *testing.T) {
	t.Parallel()
	p := newProcess(t, zktest.NewServer(t))
	_, _, err := p.Exists(t.Context(), "/missing")
	require.NoError(t, err)
	assert.Equal(t, codes.Unset, p.span("exists").Status().Code)

	_, err = p.Txn(t.Context(), framework.CreateOp("/a", nil), framework.DeleteOp("/missing"))
	require.ErrorIs(t, err, framework.ErrNoNode)
	span := p.span("multi")
	assert.Equal(t, codes.Error, span.Status().Code)
	assert.Equal(t, err.Error(), span.Status().Description)
	assert.Subset(t, attrs(span), map[string]string{"error.type": "-101", "db.response.status_code": "-101", "db.operation.batch.size": "2"})
	assert.EqualValues(t, 1, p.total(duration, "error.type", "-101"))

	p.link.LoseNextReply(zktest.Frame.Creates)
	_, err = p.Create(t.Context(), "/b", nil)
	require.ErrorIs(t, err, framework.ErrUnknownOutcome)
	assert.Equal(t, "unknown_outcome", attrs(p.span("create"))["error.type"])
	assert.NotContains(t, attrs(p.span("create")), "db.response.status_code")

	p.link.Refuse()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, _, err = p.Get(ctx, "/b")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, codes.Error, p.span("getData").Status().Code)
}

func TestConnectionMetricsFollowALostSession(t *testing.T) {
	t.Parallel()
	const state = "zookeeper.connection.state"
	p := newProcess(t, zktest.NewServer(t))
	_, _, ended, err := p.WatchExists(t.Context(), "/a")
	require.NoError(t, err)
	p.await(1, "zookeeper.watches")
	p.await(1, state, state, "connected")

	p.link.Refuse()
	p.await(1, state, state, "suspended")
	require.ErrorIs(t, p.Delete(t.Context(), "/b", framework.Guaranteed()), framework.ErrUnknownOutcome)
	p.await(1, "zookeeper.deletes.pending")
	p.link.Expire()
	p.link.Heal()
	<-ended
	p.await(1, "zookeeper.session.lost")
	p.await(1, "zookeeper.connection.reconnects")
	p.await(0, "zookeeper.deletes.pending")
	p.await(0, "zookeeper.watches")
	p.await(1, state, state, "connected")
	p.await(1, state)

	require.NoError(t, p.Close())
	assert.Zero(t, p.total(state))
	assert.EqualValues(t, 1, p.total("zookeeper.session.lost"))
}

func TestBackgroundTrafficMakesNoSpans(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		p := newProcess(t, zktest.NewServer(t, zktest.InMemory()))
		hold, err := lock.NewMutex(p.Client, "/a").Acquire(t.Context())
		require.NoError(t, err)
		spans, measured := len(p.spans.Started()), p.total(duration)
		time.Sleep(time.Hour)
		p.link.Cut()
		time.Sleep(time.Minute)
		require.NoError(t, hold.Release())
		time.Sleep(time.Minute)
		assert.Len(t, p.spans.Started(), spans)
		assert.Equal(t, measured, p.total(duration))
	})
}

func TestNoCredentialOrValueAppearsAndNoPathIsALabel(t *testing.T) {
	t.Parallel()
	const password, value, folder = "hunter2", "top-secret", "/customer-17"
	p := newProcess(t, zktest.NewServer(t), framework.WithDigestAuth("app", password))
	ctx := t.Context()
	require.NoError(t, p.AddDigestAuth(ctx, "other", password))
	_, err := p.Put(ctx, folder+"/a", []byte(value), framework.NodeACL(framework.DigestACL(framework.PermAll, "app", password)))
	require.NoError(t, err)
	_, _, err = framework.NewValue(p.Client, folder+"/a", codec.JSON[int]()).Get(ctx)
	require.Error(t, err)
	_, err = p.Create(ctx, folder+"/a", []byte(value))
	require.Error(t, err)
	m := lock.NewMutex(p.Client, folder+"/lock", lock.WithData([]byte(value)), lock.PropagateTrace())
	require.Error(t, m.Do(ctx, func(ctx context.Context, _ framework.Fence) error {
		_, err := m.Acquire(ctx, lock.MaxWait(50*time.Millisecond))
		return fmt.Errorf("%s: %w", value, err)
	}))
	require.Error(t, p.AddAuth(ctx, "unknown", []byte(password)))

	require.Greater(t, len(p.spans.Ended()), 8)
	for _, span := range p.spans.Ended() {
		text := fmt.Sprint(span.Name(), attrs(span), span.Status(), span.Links())
		for _, event := range span.Events() {
			text += fmt.Sprint(event.Name, asMap(event.Attributes))
		}
		assert.NotContains(t, text, password)
		assert.NotContains(t, text, value)
		assert.NotContains(t, span.Name(), folder)
	}
	metrics := fmt.Sprint(p.collect())
	require.Contains(t, metrics, "zookeeper.lock.wait.duration")
	for _, hidden := range []string{password, value, folder, "_c_"} {
		assert.NotContains(t, metrics, hidden)
	}
}
