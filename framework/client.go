package framework

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/telemetry"
)

// Client is a connection to an ensemble that mends itself, and opens a new
// session when one is lost. It is safe for many goroutines; a process needs
// one. Curator calls it CuratorFramework.
type Client struct {
	view
}

// core is what the views of a client share.
type core struct {
	config
	root      string // the chroot and the namespace
	telemetry *telemetry.Telemetry
	shared    sharedValues
	tasks     tasks

	ctx      context.Context // ends when operations stop
	cancel   context.CancelCauseFunc
	draining context.Context // ends when new holds are refused
	drain    context.CancelCauseFunc
	closing  sync.Once
	closed   chan struct{}

	mu      sync.Mutex
	current *session
	state   *stateEntry
	changed chan struct{} // closed and replaced when a connection comes or goes
	tried   bool          // whether the first round of the servers is over
	work    int           // live holds, functions under them and guaranteed deletes
	running int           // functions under holds
	rested  chan struct{} // closed when either count falls; made by whoever waits
}

// New returns a client at once, and connects in the background. Use it in a
// service that must start while ZooKeeper is down.
//
// The list is as in "zk1:2181,zk2,[::1]:2182/chroot". The port defaults to 2181.
func New(servers string, opts ...Option) (*Client, error) {
	names, chroot, err := parseServers(servers)
	cfg, optErr := newConfig(opts)
	if err := errors.Join(err, optErr); err != nil {
		return nil, &Error{Op: "connect", Err: err}
	}
	cfg.servers.Set(names)
	c := &core{config: cfg, root: chroot + cfg.namespace, closed: make(chan struct{}), changed: make(chan struct{})}
	c.telemetry = telemetry.New(cfg.tracers, cfg.meters, c.root, names[0])
	c.ctx, c.cancel = context.WithCancelCause(telemetry.Quiet(c.telemetry.Into(context.Background())))
	c.draining, c.drain = context.WithCancelCause(context.Background())
	c.enter(Connecting, nil)
	c.current = newSession(c)
	if cfg.log.Enabled(c.ctx, slog.LevelWarn) {
		first := c.state
		c.tasks.spawn(func() { c.logStates(first) })
	}
	if cfg.followConfig {
		c.tasks.spawn(c.followEnsemble)
	}
	c.tasks.spawn(c.keepSession)
	return &Client{view{core: c, prefix: c.root}}, nil
}

// Connect is [New], and then waits for a session. The context bounds this call
// alone; if it ends first, the error says what went wrong with each server.
// Credentials that a server refuses give [ErrAuthFailed].
func Connect(ctx context.Context, servers string, opts ...Option) (*Client, error) {
	c, err := New(servers, opts...)
	if err != nil {
		return nil, err
	}
	if _, err := c.Session(ctx); err != nil {
		_ = c.Close()
		return nil, &Error{Op: "connect", Err: err}
	}
	return c, nil
}

// keepSession runs one session after another until the client closes.
func (c *core) keepSession() {
	c.mu.Lock()
	s := c.current
	c.mu.Unlock()
	for s != nil {
		err := s.driver.Run()
		s.finish()
		if errors.Is(err, driver.ErrAuthFailed) {
			c.beginClose(fmt.Errorf("%w: %w: %w", ErrClosed, ErrAuthFailed, err))
			return
		}
		s = c.nextSession()
	}
}

func (c *core) nextSession() *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil
	}
	c.current = newSession(c)
	return c.current
}

// Sub returns a view of the same client whose paths are under namespace. It
// costs no request. Closing any view closes the client.
func (c *Client) Sub(namespace string) (*Client, error) {
	sub, err := cleanNamespace(namespace)
	if err != nil {
		return nil, err
	}
	return &Client{view{core: c.core, prefix: c.prefix + sub}}, nil
}

// Context ends when the client closes. Operations under it count as background
// traffic, and make no spans.
func (c *Client) Context() context.Context { return c.core.ctx }

// Logger is the one given to [WithLogger], for recipes to use.
func (v *view) Logger() *slog.Logger { return v.core.log }

// SessionID is the present session's id, or zero when there is none.
func (c *Client) SessionID() int64 {
	c.core.mu.Lock()
	defer c.core.mu.Unlock()
	if c.core.current.ctx.Err() != nil {
		return 0
	}
	return c.core.current.driver.ID()
}

// tasks owns goroutines.
type tasks struct {
	mu      sync.Mutex
	stopped bool
	group   sync.WaitGroup
}

// spawn runs fn in the background, unless wait has been called.
func (t *tasks) spawn(fn func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.stopped {
		t.group.Go(fn)
	}
	return !t.stopped
}

func (t *tasks) wait() {
	t.mu.Lock()
	t.stopped = true
	t.mu.Unlock()
	t.group.Wait()
}
