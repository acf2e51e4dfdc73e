package driver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
)

// Servers is an ensemble's list of names and the means to reach them. It
// outlives sessions.
type Servers struct {
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	Resolve func(ctx context.Context, host string) ([]string, error) // nil leaves names to Dial
	TLS     *tls.Config

	mu       sync.Mutex
	names    []string
	resolved map[string]resolution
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
	if s.resolved == nil {
		s.resolved = make(map[string]resolution)
	}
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
