package driver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Servers is an ensemble's list of names and the means to reach them. It
// outlives sessions.
type Servers struct {
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	Resolve func(ctx context.Context, host string) ([]string, error) // nil leaves names to Dial
	TLS     *tls.Config

	mu       sync.Mutex
	names    []string
	last     endpoint
	failures map[string]map[string]error // by name, then address
}

// endpoint is one address of one name. Both have a port.
type endpoint struct{ name, addr string }

// Set replaces the names.
func (s *Servers) Set(names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names = slices.Clone(names)
}

// Failures says what last went wrong with each server since the last connection.
func (s *Servers) Failures() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, name := range s.names {
		byAddr := s.failures[name]
		if len(byAddr) == 0 {
			errs = append(errs, fmt.Errorf("%s: no answer yet", name))
		}
		for _, addr := range slices.Sorted(maps.Keys(byAddr)) {
			label := name
			if addr != name {
				label += " at " + addr
			}
			errs = append(errs, fmt.Errorf("%s: %w", label, byAddr[addr]))
		}
	}
	return errors.Join(errs...)
}

// report records how an attempt went.
func (s *Servers) report(e endpoint, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.last, s.failures = e, nil
		return
	}
	if s.failures == nil {
		s.failures = make(map[string]map[string]error)
	}
	if s.failures[e.name] == nil {
		s.failures[e.name] = make(map[string]error)
	}
	s.failures[e.name][e.addr] = err
}

// round yields every address of every name in random order. The address of
// the last connection, which has just failed, comes at the end. Names are
// resolved side by side, so that a slow one delays no other.
func (s *Servers) round(ctx context.Context) iter.Seq[endpoint] {
	return func(yield func(endpoint) bool) {
		s.mu.Lock()
		names, last := shuffled(s.names), s.last
		s.mu.Unlock()

		var lookups sync.WaitGroup
		defer lookups.Wait()
		ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
		defer cancel()
		resolved := make(chan []endpoint, len(names))
		for _, name := range names {
			if s.needsLookup(name) {
				lookups.Go(func() { resolved <- s.lookup(ctx, name) })
			} else {
				resolved <- []endpoint{{name, name}}
			}
		}

		postponed := false
		for range names {
			var found []endpoint
			select {
			case found = <-resolved:
			case <-time.After(slowName):
				if postponed && !yield(last) {
					return
				}
				postponed, found = false, <-resolved
			}
			for _, e := range found {
				if e == last {
					postponed = true
				} else if !yield(e) {
					return
				}
			}
		}
		if postponed {
			yield(last)
		}
	}
}

const (
	resolveTimeout = 5 * time.Second
	// slowName is how long a known address waits for names that may be better.
	slowName = 50 * time.Millisecond
)

func (s *Servers) needsLookup(name string) bool {
	_, err := netip.ParseAddrPort(name)
	return err != nil && s.Resolve != nil
}

func (s *Servers) lookup(ctx context.Context, name string) []endpoint {
	host, port, _ := net.SplitHostPort(name)
	addrs, err := s.Resolve(ctx, host)
	if err != nil {
		if !errors.Is(ctx.Err(), context.Canceled) {
			s.report(endpoint{name, name}, err)
		}
		return nil
	}
	var found []endpoint
	for _, addr := range shuffled(addrs) {
		found = append(found, endpoint{name, net.JoinHostPort(addr, port)})
	}
	return found
}

func shuffled(list []string) []string {
	list = slices.Clone(list)
	rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// secure wraps socket in TLS, if that is configured, for the name that the user gave.
func (s *Servers) secure(socket net.Conn, e endpoint) net.Conn {
	if s.TLS == nil {
		return socket
	}
	cfg := s.TLS.Clone()
	if cfg.ServerName == "" {
		cfg.ServerName, _, _ = net.SplitHostPort(e.name)
	}
	return tls.Client(socket, cfg)
}
