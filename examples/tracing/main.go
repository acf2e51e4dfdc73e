// Tracing runs two services that contend for one order's lock, and prints
// their traces as a timeline. With OTEL_EXPORTER_OTLP_ENDPOINT set, such as
// http://localhost:4318, it exports them there instead.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

func main() {
	servers := flag.String("servers", "", "ZooKeeper servers; without them, an embedded one for demos")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *servers, os.Stdout)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(ctx context.Context, servers string, out io.Writer) (err error) {
	if servers == "" {
		srv, err := zktest.Start(zktest.Embedded())
		if err != nil {
			return err
		}
		defer srv.Close()
		servers = srv.Addr()
	}
	local := new(timeline)
	defer local.print(out)

	var services []*service
	for _, name := range []string{"billing", "shipping"} {
		s, startErr := start(ctx, name, servers, local)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, s.stop()) }()
		services = append(services, s)
	}

	// Shipping's request arrives while billing has the order.
	holding, billed := make(chan struct{}), make(chan error, 1)
	go func() {
		billed <- services[0].handle(ctx, "POST /charge", 300*time.Millisecond, func() { close(holding) })
	}()
	select {
	case <-holding:
	case err := <-billed:
		return err
	}
	return errors.Join(services[1].handle(ctx, "POST /ship", 80*time.Millisecond, func() {}), <-billed)
}

// A service has its own client and its own SDK, as a separate process would.
type service struct {
	name    string
	tracers *sdktrace.TracerProvider
	client  *framework.Client
}

func start(ctx context.Context, name, servers string, exporter sdktrace.SpanExporter) (s *service, err error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" {
		if exporter, err = otlptracehttp.New(ctx); err != nil {
			return nil, err
		}
	}
	tracers := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", name))))

	connecting, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client, err := framework.Connect(connecting, servers, framework.WithNamespace("docent-tracing"), framework.WithTracerProvider(tracers))
	if err != nil {
		return nil, errors.Join(err, tracers.Shutdown(ctx))
	}
	return &service{name: name, tracers: tracers, client: client}, nil
}

func (s *service) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// Shutdown alone would only log a failed export.
	return errors.Join(s.client.Shutdown(ctx), s.tracers.ForceFlush(ctx), s.tracers.Shutdown(ctx))
}

func (s *service) handle(ctx context.Context, route string, takes time.Duration, locked func()) error {
	tracer := s.tracers.Tracer("example")
	ctx, request := tracer.Start(ctx, route)
	defer request.End()

	orders := lock.NewKeyed(s.client, "/orders", lock.WithName("orders"), lock.PropagateTrace())
	return orders.Do(ctx, "42", func(ctx context.Context, fence framework.Fence) error {
		locked()
		ctx, work := tracer.Start(ctx, s.name+" work")
		defer work.End()
		select {
		case <-time.After(takes):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		_, err := s.client.Put(ctx, "/status/42", fmt.Appendf(nil, "seen by %s", s.name), fence)
		return err
	})
}
