package framework

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
)

const configNode = "/zookeeper/config"

// WithDynamicServers follows the ensemble's dynamic configuration: once
// connected, the client takes its server list from the members' client
// addresses. Those must be reachable from here, and speak what the client
// does, TLS or not. The present connection is kept.
func WithDynamicServers() Option {
	return option(true, "", func(cfg *config) { cfg.followConfig = true })
}

func (c *core) followEnsemble() {
	root := &Client{view{core: c}}
	err := root.InSession(c.ctx, func(ctx context.Context, s *Session) error {
		w := s.NewWatcher()
		defer w.Close()
		for {
			data, _, err := w.Get(ctx, configNode)
			if err != nil {
				return err
			}
			if names := clientAddresses(string(data)); len(names) > 0 {
				c.servers.Set(names)
			}
			if _, err := w.Next(ctx); err != nil {
				return err
			}
		}
	})
	if !errors.Is(err, ErrClosed) {
		c.log.Warn("cannot follow the ensemble's configuration", "error", err)
	}
}

// clientAddresses reads lines such as "server.1=zk1:2888:3888:participant;0.0.0.0:2181".
func clientAddresses(config string) []string {
	var names []string
	for line := range strings.Lines(config) {
		key, spec, _ := strings.Cut(strings.TrimSpace(line), "=")
		peer, client, _ := strings.Cut(spec, ";")
		client, _, _ = strings.Cut(client, ";")
		host, port, err := net.SplitHostPort(client)
		if !strings.HasPrefix(key, "server.") || err != nil {
			continue
		}
		if addr, err := netip.ParseAddr(host); err == nil && addr.IsUnspecified() {
			host = peerHost(peer)
		}
		if name, err := parseServer(net.JoinHostPort(host, port)); err == nil {
			names = append(names, name)
		}
	}
	return names
}

func peerHost(peer string) string {
	if inner, ok := strings.CutPrefix(peer, "["); ok {
		host, _, _ := strings.Cut(inner, "]")
		return host
	}
	host, _, _ := strings.Cut(peer, ":")
	return host
}
