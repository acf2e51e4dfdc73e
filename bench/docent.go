package main

import (
	"context"
	"errors"
	"sync/atomic"

	metricnoop "go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/cache"
)

type (
	ourTrial  = goTrial[*framework.Client]
	ourWorker = worker[*framework.Client]
	ourOp     = operation[*framework.Client]
)

var ourWorks = map[string]work[*framework.Client]{
	"get": ourGet, "set": ourSet, "create": ourCreate, "txn": ourTxn, "delete": ourDelete,
	"mutex": ourMutex, "herd": ourHerd, "keyed": ourKeyed, "rw": ourRW, "semaphore": ourSemaphore,
	"counter": ourCounter, "term": ourTerm, "failover": ourFailover,
	"barrier": ourBarrier, "double": ourDouble,
	"load": ourLoad, "read": ourRead, "reload": ourReadInReload, "change": ourChange, "follow": ourFollow,
	"child": ourChild(), "child-recursive": ourChild(cache.WithRecursiveWatch()),
	"register": ourRegister, "list": ourList, "pick": ourPick,
	"put": ourPut, "fill": ourFill, "drain": ourDrain,
}

// docentWith returns docent with the client options that configure gives.
func docentWith(configure func(*ourTrial) []framework.Option) goLibrary[*framework.Client] {
	return goLibrary[*framework.Client]{works: ourWorks, connect: func(t *ourTrial, server string) (*framework.Client, error) {
		c, err := framework.Connect(t.ctx, server, configure(t)...)
		if err == nil {
			t.after(c.Close)
		}
		return c, err
	}}
}

// defaults leaves telemetry to the global providers, which this program never sets.
func defaults(*ourTrial) []framework.Option { return nil }

func noopProviders(*ourTrial) []framework.Option {
	return []framework.Option{
		framework.WithTracerProvider(tracenoop.NewTracerProvider()),
		framework.WithMeterProvider(metricnoop.NewMeterProvider()),
	}
}

// sdkProviders samples every span, and checks that spans and metrics came.
func sdkProviders(t *ourTrial) []framework.Option {
	spans, reader := new(spanCounter), sdkmetric.NewManualReader()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithBatcher(spans))
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	t.after(func() error {
		var metrics metricdata.ResourceMetrics
		err := errors.Join(reader.Collect(t.ctx, &metrics), tracers.Shutdown(t.ctx), meters.Shutdown(t.ctx))
		if err == nil && (spans.Load() == 0 || len(metrics.ScopeMetrics) == 0) {
			return errors.New("the SDK got no spans, or no metrics")
		}
		return err
	})
	return []framework.Option{framework.WithTracerProvider(tracers), framework.WithMeterProvider(meters)}
}

type spanCounter struct{ atomic.Int64 }

func (c *spanCounter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	c.Add(int64(len(spans)))
	return nil
}

func (*spanCounter) Shutdown(context.Context) error { return nil }

func ourGet(t *ourTrial) (ourOp, error) {
	return func(w *ourWorker) error {
		data, _, err := w.client.Get(t.ctx, t.Path)
		return expect("bytes read", len(data), t.Size, err)
	}, nil
}

func ourSet(t *ourTrial) (ourOp, error) {
	value := make([]byte, t.Size)
	return func(w *ourWorker) error {
		_, err := w.client.Set(t.ctx, t.Path, value)
		return err
	}, nil
}

func ourCreate(t *ourTrial) (ourOp, error) {
	value := make([]byte, t.Size)
	return func(w *ourWorker) error {
		path, err := w.client.Create(t.ctx, t.Path+"/"+t.fresh(), value)
		if err != nil {
			return err
		}
		return w.client.Delete(t.ctx, path)
	}, nil
}

func ourTxn(t *ourTrial) (ourOp, error) {
	steps := make([]framework.Op, t.Count)
	for i := range steps {
		steps[i] = framework.SetOp(t.Path, make([]byte, t.Size))
	}
	return func(w *ourWorker) error {
		_, err := w.client.Txn(t.ctx, steps...)
		return err
	}, nil
}

func ourDelete(t *ourTrial) (ourOp, error) {
	return func(w *ourWorker) error { return w.client.Delete(t.ctx, t.Path, framework.Recursive()) }, nil
}
