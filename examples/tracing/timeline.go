package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// timeline is a span exporter that keeps spans to print them.
type timeline struct {
	mu    sync.Mutex
	spans []sdktrace.ReadOnlySpan
}

func (t *timeline) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spans = append(t.spans, spans...)
	return nil
}

func (*timeline) Shutdown(context.Context) error { return nil }

// print writes each trace, with every span indented under its parent.
func (t *timeline) print(out io.Writer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slices.SortFunc(t.spans, func(a, b sdktrace.ReadOnlySpan) int { return a.StartTime().Compare(b.StartTime()) })
	t.printChildren(out, trace.SpanID{}, 0)
}

func (t *timeline) printChildren(out io.Writer, parent trace.SpanID, depth int) {
	for _, span := range t.spans {
		if span.Parent().SpanID() != parent {
			continue
		}
		if depth == 0 {
			fmt.Fprintf(out, "%s\n", serviceOf(span))
		}
		fmt.Fprintf(out, "%7.1f ms %+8.1f ms  %s%s%s\n",
			millis(span.StartTime().Sub(t.spans[0].StartTime())), millis(span.EndTime().Sub(span.StartTime())),
			strings.Repeat("  ", depth), span.Name(), t.notes(span))
		t.printChildren(out, span.SpanContext().SpanID(), depth+1)
	}
}

func (t *timeline) notes(span sdktrace.ReadOnlySpan) (notes string) {
	for _, attr := range span.Attributes() {
		switch key := strings.TrimPrefix(string(attr.Key), "zookeeper.lock."); key {
		case "position", "token", "end_reason":
			notes += fmt.Sprintf(" %s=%v", key, attr.Value.AsInterface())
		}
	}
	for _, link := range span.Links() {
		for _, other := range t.spans {
			if other.SpanContext().SpanID() == link.SpanContext.SpanID() {
				notes += " waited for " + serviceOf(other)
			}
		}
	}
	return notes
}

func serviceOf(span sdktrace.ReadOnlySpan) string {
	name, _ := span.Resource().Set().Value("service.name")
	return name.AsString()
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
