package telemetry_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A process is a client with an SDK of its own.
type process struct {
	*framework.Client
	t       *testing.T
	link    *zktest.Link
	tracer  trace.Tracer
	spans   *tracetest.SpanRecorder
	metrics *sdkmetric.ManualReader
}

func newProcess(t *testing.T, srv *zktest.Server, opts ...framework.Option) *process {
	p := &process{t: t, spans: tracetest.NewSpanRecorder(), metrics: sdkmetric.NewManualReader()}
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(p.spans))
	p.tracer = tracers.Tracer("test")
	p.Client = srv.Client(t, append(opts, framework.WithTracerProvider(tracers),
		framework.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(p.metrics))))...)
	p.link = srv.Link(p.Client)
	return p
}

// named returns the ended spans whose name, without its target, is name.
func (p *process) named(name string) (spans []sdktrace.ReadOnlySpan) {
	for _, span := range p.spans.Ended() {
		if first, _, _ := strings.Cut(span.Name(), " "); first == name {
			spans = append(spans, span)
		}
	}
	return spans
}

func (p *process) span(name string) sdktrace.ReadOnlySpan {
	p.t.Helper()
	spans := p.named(name)
	require.Len(p.t, spans, 1, name)
	return spans[0]
}

func attrs(span sdktrace.ReadOnlySpan) map[string]string { return asMap(span.Attributes()) }

func asMap(list []attribute.KeyValue) map[string]string {
	m := make(map[string]string)
	for _, kv := range list {
		m[string(kv.Key)] = fmt.Sprint(kv.Value.AsInterface())
	}
	return m
}

// A point is one series: a sum, or how many values a histogram has had.
type point struct {
	labels map[string]string
	value  int64
}

func (p *process) collect() map[string][]point {
	var data metricdata.ResourceMetrics
	require.NoError(p.t, p.metrics.Collect(p.t.Context(), &data))
	all := make(map[string][]point)
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch agg := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, dp := range agg.DataPoints {
					all[m.Name] = append(all[m.Name], point{asMap(dp.Attributes.ToSlice()), dp.Value})
				}
			case metricdata.Histogram[float64]:
				for _, dp := range agg.DataPoints {
					all[m.Name] = append(all[m.Name], point{asMap(dp.Attributes.ToSlice()), int64(dp.Count)})
				}
			}
		}
	}
	return all
}

// total adds up the series that have the given label values, in key, value pairs.
func (p *process) total(name string, labels ...string) (sum int64) {
series:
	for _, pt := range p.collect()[name] {
		for i := 0; i < len(labels); i += 2 {
			if pt.labels[labels[i]] != labels[i+1] {
				continue series
			}
		}
		sum += pt.value
	}
	return sum
}

func (p *process) await(want int64, name string, labels ...string) {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return p.total(name, labels...) == want }, 30*time.Second, 2*time.Millisecond,
		"%s %v never reached %d", name, labels, want)
}
