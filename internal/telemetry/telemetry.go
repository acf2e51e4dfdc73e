package telemetry

import (
	"context"
	"errors"
	"net"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

const defaultPort = 2181

// Telemetry is one client's tracer and instruments.
type Telemetry struct {
	Instruments

	tracer     trace.Tracer
	identity   []attribute.KeyValue
	target     string
	operations sync.Map // operation name to *operation
}

// New describes a client by its namespace, which may be empty, and its first server.
func New(tp trace.TracerProvider, mp metric.MeterProvider, namespace, server string) *Telemetry {
	instruments, err := newInstruments(mp.Meter(ScopeName,
		metric.WithInstrumentationVersion(version()), metric.WithSchemaURL(schemaURL)))
	if err != nil {
		otel.Handle(err)
	}
	host, port := splitAddress(server)
	t := &Telemetry{
		Instruments: instruments,
		tracer:      tp.Tracer(ScopeName, trace.WithInstrumentationVersion(version()), trace.WithSchemaURL(schemaURL)),
		identity:    []attribute.KeyValue{System.String("zookeeper"), ServerAddress.String(host)},
		target:      server,
	}
	if port != defaultPort {
		t.identity = append(t.identity, ServerPort.Int(port))
	}
	if namespace != "" {
		t.identity, t.target = append(t.identity, Namespace.String(namespace)), namespace
	}
	t.identity = slices.Clip(t.identity)
	return t
}

var version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath {
				return module.Version
			}
		}
	}
	return ""
})

func splitAddress(address string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(address)
	port, _ = strconv.Atoi(digits)
	return host, port
}

type (
	telemetryKey struct{}
	callKey      struct{}
)

// Into returns a context that carries t.
func (t *Telemetry) Into(ctx context.Context) context.Context {
	return context.WithValue(ctx, telemetryKey{}, t)
}

// From returns the Telemetry in a client's or a session's context.
func From(ctx context.Context) *Telemetry {
	t, _ := ctx.Value(telemetryKey{}).(*Telemetry)
	return t
}

// Quiet marks the operations under ctx as background traffic, which makes no
// spans and no measurements.
func Quiet(ctx context.Context) context.Context {
	return (*Call)(nil).Within(ctx)
}

// Detach returns ctx without its span, so that work under it starts traces of its own.
func Detach(ctx context.Context) context.Context {
	return trace.ContextWithSpan(ctx, noop.Span{})
}

// Start begins a recipe's span, which End or its own End finishes.
func (t *Telemetry) Start(ctx context.Context, name, path string, attrs ...attribute.KeyValue) (context.Context, trace.Span) {
	return t.tracer.Start(ctx, name, trace.WithAttributes(append(slices.Clip(attrs), Path.String(path))...))
}

// StartRoot is Start for work that can last days. Its span begins a trace of
// its own, linked to the one in ctx.
func (t *Telemetry) StartRoot(ctx context.Context, name, path string, attrs ...attribute.KeyValue) (context.Context, trace.Span) {
	link := trace.LinkFromContext(ctx)
	ctx, span := t.Start(Detach(ctx), name, path, attrs...)
	if link.SpanContext.IsValid() {
		span.AddLink(link)
	}
	return ctx, span
}

// End finishes span, as a failure if err is not nil. The error's text is
// exported, so it must not come from the caller's code. A context's cause
// may, and is left out.
func End(span trace.Span, err error) {
	if err != nil && span.IsRecording() {
		span.SetAttributes(failure(err)...)
		for _, plain := range []error{context.Canceled, context.DeadlineExceeded} {
			if errors.Is(err, plain) {
				err = plain
			}
		}
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

// A Classified error knows its error.type. That of a server's refusal is its code.
type Classified interface {
	error
	ErrorType() string
}

func failure(err error) []attribute.KeyValue {
	kind := "_OTHER"
	if classified, ok := errors.AsType[Classified](err); ok {
		kind = classified.ErrorType()
	} else if errors.Is(err, context.DeadlineExceeded) {
		kind = "timeout"
	} else if errors.Is(err, context.Canceled) {
		kind = "canceled"
	}
	if _, notCode := strconv.Atoi(kind); notCode != nil {
		return []attribute.KeyValue{ErrorType.String(kind)}
	}
	return []attribute.KeyValue{ErrorType.String(kind), StatusCode.String(kind)}
}
