package telemetry

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

// operation is what all calls of one name have in common, built once.
type operation struct {
	spanName string
	attrs    []attribute.KeyValue
	start    []trace.SpanStartOption
	success  []metric.RecordOption
}

func (t *Telemetry) operation(name string) *operation {
	known, ok := t.operations.Load(name)
	if !ok {
		attrs := slices.Clip(append(t.identity, OperationName.String(name)))
		known, _ = t.operations.LoadOrStore(name, &operation{
			spanName: name + " " + t.target,
			attrs:    attrs,
			start:    []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attrs...)},
			success:  []metric.RecordOption{metric.WithAttributes(attrs...)},
		})
	}
	op, _ := known.(*operation)
	return op
}

// A Call is one operation as its caller sees it, across retries. A nil Call is
// background traffic, and records nothing.
type Call struct {
	t        *Telemetry
	op       *operation // nil for a request within another call
	ctx      context.Context
	span     trace.Span
	began    time.Time
	attempts int
}

// StartCall begins a client span, unless ctx is quiet or within another call.
func (t *Telemetry) StartCall(ctx context.Context, name, path string, batch int) *Call {
	if outer, ok := ctx.Value(callKey{}).(*Call); ok {
		if outer == nil {
			return nil
		}
		return &Call{span: outer.span}
	}
	c := &Call{t: t, op: t.operation(name), began: time.Now()}
	c.ctx, c.span = t.tracer.Start(ctx, c.op.spanName, c.op.start...)
	if c.span.IsRecording() {
		if path != "" {
			c.span.SetAttributes(Path.String(path))
		}
		if batch > 1 {
			c.span.SetAttributes(BatchSize.Int(batch))
		}
	}
	return c
}

// Within returns the context for the requests that make up the call.
func (c *Call) Within(ctx context.Context) context.Context {
	return context.WithValue(ctx, callKey{}, c)
}

// Attempt records that a request is being sent to peer.
func (c *Call) Attempt(peer string) {
	if c == nil || !c.span.IsRecording() {
		return
	}
	c.attempts++
	host, port := splitAddress(peer)
	c.span.SetAttributes(PeerAddress.String(host), PeerPort.Int(port))
	c.span.AddEvent("attempt", trace.WithAttributes(Attempt.Int(c.attempts), PeerAddress.String(host), PeerPort.Int(port)))
}

// End finishes the span and measures the call.
func (c *Call) End(err error) {
	if c == nil || c.op == nil {
		return
	}
	End(c.span, err)
	if !c.t.OperationDuration.Enabled(c.ctx) {
		return
	}
	labels := c.op.success
	if err != nil {
		labels = []metric.RecordOption{metric.WithAttributes(append(c.op.attrs, failure(err)...)...)}
	}
	c.t.OperationDuration.Record(c.ctx, time.Since(c.began).Seconds(), labels...)
}
