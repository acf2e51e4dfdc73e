package driver

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	resolveTimeout = 5 * time.Second
	// slowName is how long known addresses wait for fresher ones.
	slowName = 50 * time.Millisecond
)

// resolution is what is known of one name.
type resolution struct {
	addrs   []string // from the last lookup that worked
	running bool
}

// round returns every address of every name in random order, except that the
// last connection's, which has just failed, comes at the end. Names are
// resolved again, side by side. A slow lookup goes on among lookups and serves
// a later round; meanwhile the name's old addresses stand.
func (s *Servers) round(ctx context.Context, lookups *sync.WaitGroup) []endpoint {
	s.mu.Lock()
	finished, started := make(chan struct{}, len(s.names)), 0
	for _, name := range s.names {
		if r := s.resolved[name]; s.needsLookup(name) && !r.running {
			s.resolved[name] = resolution{r.addrs, true}
			started++
			lookups.Go(func() {
				s.lookup(ctx, name)
				finished <- struct{}{}
			})
		}
	}
	s.mu.Unlock()

	for patience := time.After(slowName); started > 0; {
		select {
		case <-finished:
			started--
		case <-patience:
			patience = nil
		case <-ctx.Done():
			return nil
		}
		if known := s.endpoints(); patience == nil && len(known) > 0 {
			return known
		}
	}
	return s.endpoints()
}

func (s *Servers) needsLookup(name string) bool {
	_, err := netip.ParseAddrPort(name)
	return err != nil && s.Resolve != nil
}

func (s *Servers) lookup(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	host, _, _ := net.SplitHostPort(name)
	addrs, err := s.Resolve(ctx, host)
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		s.report(endpoint{name, name}, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// An outage of DNS should not cost a session. But the old address of a name
	// that is gone may be somebody else's by now.
	if dnsErr, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !dnsErr.IsNotFound) {
		addrs = s.resolved[name].addrs
	}
	s.resolved[name] = resolution{addrs: addrs}
}

func (s *Servers) endpoints() []endpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []endpoint
	for _, name := range s.names {
		if !s.needsLookup(name) {
			all = append(all, endpoint{name, name})
		}
		_, port, _ := net.SplitHostPort(name)
		for _, addr := range s.resolved[name].addrs {
			all = append(all, endpoint{name, net.JoinHostPort(addr, port)})
		}
	}
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	if at := slices.Index(all, s.last); at >= 0 {
		all = append(slices.Delete(all, at, at+1), s.last)
	}
	return all
}
