package cache_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/cache"
)

func TestTracesLoadsAndResyncsAlone(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	r := newRig(t, framework.WithTracerProvider(provider))
	r.fill("/t", 30)
	ctx, parent := provider.Tracer("test").Start(t.Context(), "startup")
	tree, err := cache.OpenTree(ctx, r.client, "/t", codec.String(), cache.WithName("routes"))
	require.NoError(t, err)
	events := follow(t, tree.Events)
	events.untilSynced()
	r.put("/t", "1")
	events.expect("changed /t >1")
	r.link.Expire()
	events.expect("stale", "synced")
	_, err = cache.OpenNode(ctx, r.client, "/missing", codec.String(), cache.WithRequiredRoot())
	require.Error(t, err)

	ended := spans.Ended()
	require.Len(t, ended, 3)
	for i, name := range []string{"cache.load", "cache.resync"} {
		assert.Equal(t, name, ended[i].Name())
		assert.Equal(t, codes.Unset, ended[i].Status().Code)
		assert.ElementsMatch(t, append(telemetry.Recipe("tree", "routes"), telemetry.Path.String("/t")), ended[i].Attributes())
	}
	assert.Equal(t, parent.SpanContext(), ended[0].Parent())
	assert.False(t, ended[1].Parent().IsValid())
	assert.Equal(t, codes.Error, ended[2].Status().Code)
}

func TestMeasuresSizeAndStaleness(t *testing.T) {
	t.Parallel()
	reader := sdkmetric.NewManualReader()
	r := newRig(t, framework.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
	shows := func(size, stale int64) {
		t.Helper()
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			var data metricdata.ResourceMetrics
			require.NoError(c, reader.Collect(t.Context(), &data))
			named := map[string]int64{}
			for _, m := range data.ScopeMetrics[0].Metrics {
				sum, _ := m.Data.(metricdata.Sum[int64])
				for _, point := range sum.DataPoints {
					if name, _ := point.Attributes.Value(telemetry.Name); name.AsString() == "routes" {
						named[m.Name] = point.Value
					}
				}
			}
			assert.Equal(c, map[string]int64{"zookeeper.cache.size": size, "zookeeper.cache.stale": stale}, named)
		}, patience, tick)
	}
	path := r.fill("/t", 3)
	r.tree("/t", cache.WithName("routes"))
	shows(4, 0)
	r.delete(path(0))
	shows(3, 0)
	r.link.Refuse()
	shows(3, 1)
	require.NoError(t, r.client.Close())
	shows(0, 0)
}
