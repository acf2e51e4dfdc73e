package line

import (
	"bytes"
	"context"
	"slices"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
)

// arrival is the line ahead of a waiter in its first listing.
type arrival struct {
	ahead           int
	holder, blocker string
}

func (a *arrival) add(e *entry) {
	if a.holder == "" {
		a.holder = e.Node
	}
	if !e.twin {
		a.ahead++
	}
}

func (p *Place) traceArrival(ctx context.Context) {
	if trace.SpanFromContext(ctx).IsRecording() {
		p.arrival = make(chan arrival, 1)
	}
}

// arrive notes that a listing has the waiter in it.
func (p *Place) arrive(found arrival, blocker *entry) {
	if !p.listed && p.arrival != nil {
		if blocker != nil {
			found.blocker = blocker.Node
		}
		p.arrival <- found
	}
	p.listed = true
}

// describe tells the wait's span who is ahead.
func (p *Place) describe(ctx context.Context, found arrival, waiting bool) {
	span := trace.SpanFromContext(ctx)
	span.SetAttributes(telemetry.Position.Int(found.ahead))
	if found.blocker == "" {
		return
	}
	span.SetAttributes(telemetry.Holder.String(found.holder))
	if !waiting || !p.request.Trace {
		return
	}
	var reads []framework.Op
	for _, node := range slices.Compact([]string{found.holder, found.blocker}) {
		reads = append(reads, framework.GetOp(framework.Join(p.request.Path, node)))
	}
	// A read that fails costs only a link.
	results, _ := p.session.Read(telemetry.Quiet(ctx), reads...)
	for _, result := range results {
		LinkTo(ctx, result.Data)
	}
}

// A trace context is the last line of a node's data.
const (
	traceHeader = "traceparent"
	tracePrefix = "\n" + traceHeader + ": "
)

// WithTrace returns data with the W3C trace context of ctx, if it has one.
func WithTrace(ctx context.Context, data []byte) []byte {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	if carrier[traceHeader] == "" {
		return data
	}
	return slices.Concat(data, []byte(tracePrefix+carrier[traceHeader]))
}

// splitTrace undoes WithTrace. Any other data comes back whole.
func splitTrace(data []byte) ([]byte, trace.SpanContext) {
	at := bytes.LastIndex(data, []byte(tracePrefix))
	if at < 0 {
		return data, trace.SpanContext{}
	}
	carrier := propagation.MapCarrier{traceHeader: string(data[at+len(tracePrefix):])}
	span := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
	if !span.IsValid() {
		return data, span
	}
	return data[:at], span
}

// LinkTo links the span in ctx to the one in another contender's data, if there is one.
func LinkTo(ctx context.Context, data []byte) {
	if _, other := splitTrace(data); other.IsValid() {
		trace.SpanFromContext(ctx).AddLink(trace.Link{SpanContext: other})
	}
}
