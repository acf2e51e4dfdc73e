package cache

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/internal/telemetry"
)

const (
	loadSpan   = "cache.load"
	resyncSpan = "cache.resync"
)

// A monitor keeps a cache's spans and metrics. The store's lock guards it.
type monitor struct {
	cfg       config
	telemetry *telemetry.Telemetry
	attrs     []attribute.KeyValue
	labels    metric.AddOption
	span      trace.Span // covers the time for which the cache is stale; nil otherwise
	size      int64
}

func newMonitor(ctx context.Context, t *telemetry.Telemetry, cfg config) *monitor {
	m := &monitor{cfg: cfg, telemetry: t, attrs: telemetry.Recipe(string(cfg.shape), cfg.name)}
	m.labels = metric.WithAttributes(m.attrs...)
	m.begin(ctx, loadSpan)
	return m
}

func (m *monitor) begin(ctx context.Context, name string) {
	_, m.span = m.telemetry.Start(ctx, name, m.cfg.root, m.attrs...)
	m.telemetry.StaleCaches.Add(context.Background(), 1, m.labels)
}

func (m *monitor) end(err error) {
	telemetry.End(m.span, err)
	m.span = nil
	m.telemetry.StaleCaches.Add(context.Background(), -1, m.labels)
}

func (m *monitor) setSynced(synced bool) {
	if synced {
		m.end(nil)
	} else {
		m.begin(context.Background(), resyncSpan)
	}
}

func (m *monitor) setSize(size int64) {
	if size != m.size {
		m.telemetry.CacheSize.Add(context.Background(), size-m.size, m.labels)
		m.size = size
	}
}

func (m *monitor) finish(cause error) {
	m.setSize(0)
	if m.span != nil {
		m.end(cause)
	}
}
