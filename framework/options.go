package framework

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/retry"
)

// ScopeName is the instrumentation scope of docent's spans and metrics.
const ScopeName = telemetry.ScopeName

// An Option configures a [Client].
type Option func(*config) error

type config struct {
	sessionTimeout time.Duration
	closeGrace     time.Duration
	retry          retry.Policy
	namespace      string
	acl            func(path string) []ACL
	auth           *driver.Auth
	servers        *driver.Servers
	readOnly       bool
	followConfig   bool
	maxRequest     int
	maxReply       int
	log            *slog.Logger
	tracers        trace.TracerProvider
	meters         metric.MeterProvider
}

func newConfig(opts []Option) (config, error) {
	cfg := config{
		sessionTimeout: 30 * time.Second,
		closeGrace:     5 * time.Second,
		retry:          retry.Default(),
		auth:           new(driver.Auth),
		servers:        new(driver.Servers),
		maxRequest:     wire.MaxFrame,
		maxReply:       64 << 20,
		log:            slog.New(slog.DiscardHandler),
		tracers:        otel.GetTracerProvider(),
		meters:         otel.GetMeterProvider(),
	}
	var errs []error
	for _, opt := range opts {
		errs = append(errs, opt(&cfg))
	}
	if cfg.servers.Dial == nil {
		cfg.servers.Dial = new(net.Dialer).DialContext
		if cfg.servers.Resolve == nil {
			cfg.servers.Resolve = net.DefaultResolver.LookupHost
		}
	}
	return cfg, errors.Join(errs...)
}

// option applies set if ok, and otherwise fails with the rule that was broken.
func option(ok bool, rule string, set func(*config)) Option {
	return func(cfg *config) error {
		if !ok {
			return invalid(rule)
		}
		set(cfg)
		return nil
	}
}

// WithSessionTimeout asks for a session timeout other than 30 s. The server
// may change it; see [Session.Timeout]. Holds ride out an outage of 5/12 of it,
// and a dead client's locks are free after all of it.
func WithSessionTimeout(d time.Duration) Option {
	return option(d >= time.Millisecond && d.Milliseconds() <= math.MaxInt32,
		fmt.Sprintf("the session timeout must be between 1ms and 24 days, not %v", d),
		func(cfg *config) { cfg.sessionTimeout = d })
}

// WithCloseGrace sets how long [Client.Close] waits for functions that run
// under a hold to return. The default is 5 s.
func WithCloseGrace(d time.Duration) Option {
	return option(d >= 0, "the close grace must not be negative", func(cfg *config) { cfg.closeGrace = d })
}

// WithRetry sets how long an operation waits out a lost connection. The
// default is [retry.Default]. A new connection cuts a pause short. Recipes do
// not use the policy: they wait for as long as their context allows.
func WithRetry(policy retry.Policy) Option {
	return option(policy != nil, "the retry policy is nil", func(cfg *config) { cfg.retry = policy })
}

// WithNamespace puts all of the client's paths under path, which follows any
// chroot in the server list. It is made on the first write.
func WithNamespace(path string) Option {
	return func(cfg *config) (err error) {
		cfg.namespace, err = cleanNamespace(path)
		return err
	}
}

// WithTLS connects over TLS. Unless tlsConfig names a server, each certificate
// is checked against the host name in the server list.
func WithTLS(tlsConfig *tls.Config) Option {
	return option(tlsConfig != nil, "the TLS configuration is nil", func(cfg *config) { cfg.servers.TLS = tlsConfig.Clone() })
}

// WithDialer replaces [net.Dialer]. It is given host names as they stand in
// the server list, unless there is also a [WithResolver].
func WithDialer(dial func(ctx context.Context, network, addr string) (net.Conn, error)) Option {
	return option(dial != nil, "the dialer is nil", func(cfg *config) { cfg.servers.Dial = dial })
}

// A Resolver finds a host's addresses. [net.Resolver] is one.
type Resolver interface {
	LookupHost(ctx context.Context, host string) ([]string, error)
}

// WithResolver replaces [net.DefaultResolver].
func WithResolver(r Resolver) Option {
	return option(r != nil, "the resolver is nil", func(cfg *config) { cfg.servers.Resolve = r.LookupHost })
}

// WithReadOnly lets a client that has no session settle for a server without a
// quorum. Reads there may be stale, writes give [ErrReadOnly], and nothing is
// granted. The client moves to a writable server as soon as there is one.
func WithReadOnly() Option {
	return option(true, "", func(cfg *config) { cfg.readOnly = true })
}

// WithMaxRequestSize tells the client the servers' jute.maxbuffer, if that is
// not the default of 1,048,575 bytes. A larger request, or a value that could
// not be read back within it, gives [ErrTooLarge].
func WithMaxRequestSize(bytes int) Option {
	return sizeOption(bytes, func(cfg *config) { cfg.maxRequest = bytes })
}

// WithMaxReplySize sets the largest reply that the client reads, by default
// 64 MiB. A larger one gives [ErrTooLarge] and leaves the connection up.
func WithMaxReplySize(bytes int) Option {
	return sizeOption(bytes, func(cfg *config) { cfg.maxReply = bytes })
}

func sizeOption(bytes int, set func(*config)) Option {
	return option(bytes >= 1024 && bytes <= math.MaxInt32,
		fmt.Sprintf("a size limit must be between 1 KiB and 2 GiB, not %d bytes", bytes), set)
}

// WithLogger logs changes of state and failures in the background. By default nothing is logged.
func WithLogger(log *slog.Logger) Option {
	return option(log != nil, "the logger is nil", func(cfg *config) { cfg.log = log })
}

// WithTracerProvider replaces OpenTelemetry's global tracer provider.
func WithTracerProvider(tp trace.TracerProvider) Option {
	return option(tp != nil, "the tracer provider is nil", func(cfg *config) { cfg.tracers = tp })
}

// WithMeterProvider replaces OpenTelemetry's global meter provider.
func WithMeterProvider(mp metric.MeterProvider) Option {
	return option(mp != nil, "the meter provider is nil", func(cfg *config) { cfg.meters = mp })
}
