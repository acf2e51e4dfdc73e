package zktest

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/testserver/proxy"
)

// A Link is the network between a client and the servers. It knows ZooKeeper's
// frames, so a test can break it at an exact point. Over TLS it sees no frames,
// and only Cut, Refuse, Partition, Heal and Delay work. Its methods are safe
// for concurrent use.
type Link struct {
	server  *Server
	proxy   *proxy.Link
	closing sync.Once

	mu     sync.Mutex
	client io.Closer // if the kit made one for this link
	addr   string
	pinned string
	undo   []func() // of faults and hooks
}

// NewLink returns a link for a client that the caller makes, through Dial or
// Addr. It closes with the server.
func (s *Server) NewLink() *Link {
	cfg := proxy.Config{Dial: s.backend.dial}
	if b, ok := s.backend.(*cluster); ok {
		cfg.Servers = b.ensemble.Addrs()
	}
	l := &Link{server: s, proxy: proxy.New(cfg)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		l.proxy.Close()
	} else {
		s.links = append(s.links, l)
	}
	return l
}

// Dial connects to one of the server's addresses through the link. It suits framework.WithDialer.
func (l *Link) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	l.mu.Lock()
	if l.pinned != "" {
		addr = l.pinned
	}
	l.mu.Unlock()
	return l.proxy.Dial(ctx, network, addr)
}

// Addr returns a server list of loopback addresses that lead through the link,
// for another process or another library.
func (l *Link) Addr() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.addr != "" {
		return l.addr
	}
	l.server.try("listen for a link", func(context.Context) error {
		var addrs []string
		for target := range strings.SplitSeq(l.server.Addr(), ",") {
			target = strings.TrimSpace(target)
			if _, _, err := net.SplitHostPort(target); err != nil || strings.Contains(target, "/") {
				return errors.New("Link.Addr needs the external servers as host:port,host:port")
			}
			addr, err := l.proxy.Listen(target)
			if err != nil {
				return err
			}
			addrs = append(addrs, addr)
		}
		l.addr = strings.Join(addrs, ",")
		return nil
	})
	return l.addr
}

// Expire ends the client's session at once, and returns when its ephemeral nodes
// are gone. The client finds out when it reconnects, so behind a Partition only
// after Heal. A client that has no session just now is left alone.
//
// Like an operator who deletes a node, this gives a holder no warning: its
// successor may start before it is told. Use Partition to see a holder told first.
func (l *Link) Expire() { l.server.try("expire the session", l.proxy.Expire) }

// Partition lets nothing through until Heal, and tells neither side. As with
// TCP, what was sent meanwhile then arrives, unless its sender has hung up.
func (l *Link) Partition() { l.proxy.Blackhole() }

// Cut closes the connection once. The client may reconnect straight away.
func (l *Link) Cut() { l.proxy.Cut() }

// Refuse closes the connection, and refuses new ones until Heal.
func (l *Link) Refuse() { l.proxy.Refuse() }

// Heal undoes Partition and Refuse.
func (l *Link) Heal() { l.proxy.Heal() }

// Delay adds roundTrip to every round trip, half in each direction, without
// limiting what is in flight. Delay(0) undoes it.
func (l *Link) Delay(roundTrip time.Duration) { l.proxy.Delay(roundTrip) }

// Unpin lets a client from Member.Client use any member when it next connects.
func (l *Link) Unpin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pinned = ""
}

// close lifts the faults first, so that the client can close promptly.
func (l *Link) close() {
	l.closing.Do(func() {
		l.mu.Lock()
		client, undo := l.client, l.undo
		l.mu.Unlock()
		for _, lift := range undo {
			lift()
		}
		l.Delay(0)
		l.Heal()
		if client != nil {
			_ = client.Close() // The test may have closed it, or stopped the server.
		}
		l.proxy.Close()
		if b, ok := l.server.backend.(*standalone); ok && b.borrowed {
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
			defer cancel()
			_ = l.proxy.Expire(ctx) // If a session stays, the server is not reused.
		}
	})
}
