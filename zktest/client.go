package zktest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/docent-go/docent/framework"
)

// SessionTimeout is what the kit's clients ask for, unless an option says otherwise.
const SessionTimeout = 10 * time.Second

// Client returns a connected client behind a Link of its own, and closes it when the test ends.
func (s *Server) Client(t testing.TB, opts ...framework.Option) *framework.Client {
	t.Helper()
	return s.NewLink().Client(t, opts...)
}

// Connect is Client for programs. The client closes with the server, if not before.
func (s *Server) Connect(ctx context.Context, opts ...framework.Option) (*framework.Client, error) {
	return s.NewLink().connect(ctx, opts)
}

// Client is like Server.Client, but the client reaches this member only, until Link.Unpin.
func (m *Member) Client(t testing.TB, opts ...framework.Option) *framework.Client {
	t.Helper()
	link := m.ensemble.NewLink()
	link.pinned = m.Addr()
	return link.Client(t, opts...)
}

// Client is like Server.Client on a new link that the test has prepared, for
// example with a fault for the first handshake. A link takes one such client.
func (l *Link) Client(t testing.TB, opts ...framework.Option) *framework.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	c, err := l.connect(ctx, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.close)
	return c
}

func (l *Link) connect(ctx context.Context, opts []framework.Option) (*framework.Client, error) {
	if l.server.isClosed() {
		return nil, fmt.Errorf("zktest: %w", errClosed)
	}
	if !l.carries(nil) {
		return nil, errors.New("zktest: the link has a client already")
	}
	ours := []framework.Option{framework.WithSessionTimeout(SessionTimeout), framework.WithDialer(l.Dial)}
	c, err := framework.Connect(ctx, l.server.Addr(), slices.Concat(ours, opts)...)
	if err != nil {
		return nil, fmt.Errorf("zktest: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.client = c
	return c, nil
}

func (l *Link) carries(client io.Closer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.client == client
}

// Link returns the link of a client that this server's Client or Connect made.
// It panics for any other client.
func (s *Server) Link(c *framework.Client) *Link {
	s.mu.Lock()
	links := slices.Clone(s.links)
	s.mu.Unlock()
	for _, link := range links {
		if link.carries(c) {
			return link
		}
	}
	panic("zktest: the client did not come from this server's Client or Connect, or the server is closed")
}

// Fence returns a fence with the given token, for a unit test of code that takes
// one. It needs no server, and is live until the test ends. For a fence that
// ends sooner, use framework.NewFence.
func Fence(t testing.TB, token int64) framework.Fence {
	return framework.NewFence(t.Context(), token)
}
