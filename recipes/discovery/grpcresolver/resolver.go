// Package grpcresolver lets a gRPC client find its servers through package
// discovery, and follow them as they come and go.
//
//	conn, err := grpc.NewClient(grpcresolver.Target("api"),
//		grpc.WithResolvers(grpcresolver.New(c, "/services")),
//		grpc.WithDefaultServiceConfig(grpcresolver.RoundRobin),
//		grpc.WithTransportCredentials(creds))
//
// The connection uses the enabled instances that have an address and a port,
// whatever their payloads. While ZooKeeper is out of reach it keeps the last
// that it knew. TLS checks certificates against the service's name, unless
// [grpc.WithAuthority] gives another.
//
// This is a module of its own, so that docent does not depend on gRPC.
package grpcresolver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"google.golang.org/grpc/resolver"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
)

const (
	// Scheme begins the targets that the resolver serves, as in "zookeeper:///api".
	Scheme = "zookeeper"
	// RoundRobin is a service config that spreads calls over all instances.
	// gRPC's default sends them all to one.
	RoundRobin = `{"loadBalancingConfig":[{"round_robin":{}}]}`
)

// firstListPatience is how long calls wait for the first list before they are told why there is none.
const firstListPatience = 5 * time.Second

// Target returns the target for a service, whose name may be any text.
func Target(service string) string { return Scheme + ":///" + url.PathEscape(service) }

// An Option changes a resolver.
type Option func(*builder)

// WithSSLPort connects to each instance's SSLPort, and skips those without one.
// By default that is used only where there is no Port.
func WithSSLPort() Option { return func(b *builder) { b.sslPort = true } }

type builder struct {
	registry *discovery.Registry[discovery.NoPayload]
	sslPort  bool
}

// New returns a resolver for the services under base. Pass it to
// [grpc.WithResolvers]. Close the gRPC connections before c.
func New(c *framework.Client, base string, opts ...Option) resolver.Builder {
	b := &builder{registry: discovery.New[discovery.NoPayload](c, base)}
	for _, opt := range opts {
		opt(b)
	}
	return b
}

func (*builder) Scheme() string { return Scheme }

func (b *builder) Build(target resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	if target.URL.Host != "" {
		return nil, fmt.Errorf("the target must be %s:///<service>, with three slashes", Scheme)
	}
	provider, err := b.registry.StartWatch(target.Endpoint())
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &watch{builder: b, service: target.Endpoint(), conn: conn, provider: provider, stop: stop}
	w.running.Go(func() { w.run(ctx) })
	return w, nil
}

// A watch feeds one connection.
type watch struct {
	*builder
	service  string
	conn     resolver.ClientConn
	provider *discovery.Provider[discovery.NoPayload]
	stop     context.CancelFunc
	running  sync.WaitGroup
}

func (w *watch) run(ctx context.Context) {
	first, cancel := context.WithTimeout(ctx, firstListPatience)
	defer cancel()
	if err := w.provider.Wait(first); err != nil && ctx.Err() == nil {
		// gRPC would pass a deadline off as the call's own, so the error is only quoted.
		w.conn.ReportError(errors.New(err.Error()))
	}
	for listing := range w.provider.Listings(ctx) {
		state := w.state(listing.Enabled)
		// An error asks for another resolution, and the next change brings one.
		_ = w.conn.UpdateState(state)
		if len(state.Endpoints) == 0 {
			none := fmt.Errorf("service %q: %w", w.service, discovery.ErrNoInstance)
			w.conn.ReportError(errors.Join(none, errors.Join(listing.Unreadable...)))
		}
	}
}

func (w *watch) state(instances []discovery.Instance[discovery.NoPayload]) resolver.State {
	var state resolver.State
	seen := make(map[string]bool) // A restarted server is listed twice until its old session ends.
	for _, in := range instances {
		if w.sslPort {
			in.Port = 0
		}
		address := resolver.Address{Addr: in.HostPort()}
		if in.Address == "" || in.Port <= 0 && in.SSLPort <= 0 || seen[address.Addr] {
			continue
		}
		seen[address.Addr] = true
		state.Addresses = append(state.Addresses, address)
		state.Endpoints = append(state.Endpoints, resolver.Endpoint{Addresses: []resolver.Address{address}})
	}
	return state
}

// ResolveNow has nothing to do: ZooKeeper tells of every change.
func (*watch) ResolveNow(resolver.ResolveNowOptions) {}

func (w *watch) Close() {
	w.stop()
	w.running.Wait()
	_ = w.provider.Close()
}
