package framework

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/wire"
)

// Session is a client's operations, tied to one ZooKeeper session. Recipes are
// written against it, because their ephemeral nodes and watches end with it.
//
// Its operations wait out a lost connection for as long as the session lives,
// whatever the retry policy. After that they fail with [ErrSessionLost].
type Session struct {
	view
}

// Session waits for a connection, and returns its session.
func (c *Client) Session(ctx context.Context) (*Session, error) {
	s, _, err := c.await(ctx)
	if err != nil {
		return nil, err
	}
	return &Session{view{core: c.core, prefix: c.prefix, pinned: s}}, nil
}

// InSession calls fn with the present session. If fn fails because that was
// lost or is read-only, it calls fn again with the next one, unless the error
// is also an [ErrUnknownOutcome].
func (c *Client) InSession(ctx context.Context, fn func(ctx context.Context, s *Session) error) error {
	for {
		s, err := c.Session(ctx)
		if err != nil {
			return err
		}
		err = fn(ctx, s)
		lost := errors.Is(err, ErrSessionLost) && s.Err() != nil
		if !lost && !errors.Is(err, ErrReadOnly) || errors.Is(err, ErrUnknownOutcome) {
			return err
		}
		select {
		case <-s.Done():
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ContextError(ctx), err)
		}
	}
}

// ID is the owner that the session's ephemeral nodes show in their [Stat].
func (s *Session) ID() int64 { return s.pinned.driver.ID() }

// Timeout is the session timeout that the server granted.
func (s *Session) Timeout() time.Duration { return s.pinned.driver.Timeout() }

// Context ends with the session. Operations under it count as background
// traffic, and make no spans.
func (s *Session) Context() context.Context { return s.pinned.ctx }

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.pinned.ctx.Done() }

// Err is nil while the session lives, and then [ErrSessionLost] or [ErrClosed].
func (s *Session) Err() error { return context.Cause(s.pinned.ctx) }

// Go runs fn in the background with the session's context, even if that has
// ended. [Client.Close] waits for it, so it must return when the context ends.
func (s *Session) Go(fn func(ctx context.Context)) { s.pinned.spawn(fn) }

// session is the state that begins and ends with a ZooKeeper session.
type session struct {
	core    *core
	driver  *driver.Session
	ctx     context.Context
	cancel  context.CancelCauseFunc
	root    view // sees the whole tree
	watches registry
	folders folders
	rivals  rivals

	// Guarded by core.mu.
	link  *driver.Link
	holds table[*Hold, struct{}]
}

func newSession(c *core) *session {
	s := &session{core: c}
	s.root = view{core: c, pinned: s}
	s.ctx, s.cancel = context.WithCancelCause(c.ctx)
	s.watches.session, s.folders.session = s, s
	s.driver = driver.NewSession(driver.Config{
		Servers: c.servers, Auth: c.auth, Timeout: c.sessionTimeout, ReadOnly: c.readOnly,
		MaxRequest: c.maxRequest, MaxReply: c.maxReply,
	}, s)
	return s
}

func (s *session) spawn(fn func(context.Context)) {
	if !s.core.tasks.spawn(func() { fn(s.ctx) }) {
		// The client has closed, so fn finds its context ended and returns at once.
		go fn(s.ctx)
	}
}

func (s *session) finish() {
	s.watches.clear()
	s.folders.clear()
}

func (s *session) Connected(link *driver.Link) {
	s.watches.restore(link)
	c := s.core
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	s.link, c.tried = link, true
	switch {
	case link.ReadOnly():
		c.enter(ReadOnly, nil)
	case c.state.State == Connecting:
		c.enter(Connected, nil)
	default:
		c.enter(Reconnected, nil)
	}
}

func (s *session) Disconnected(cause error) {
	s.watches.suspend()
	c := s.core
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.link != nil {
		s.link = nil
		c.enter(Suspended, fmt.Errorf("%w: %w", ErrConnectionLost, cause))
	}
}

func (s *session) Unreachable() {
	c := s.core
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.tried {
		c.tried = true
		c.wake()
	}
}

func (s *session) Notified(event wire.Event) { s.watches.dispatch(event) }

func (s *session) LeaseLapsed() { s.endHolds(errLeaseLapsed) }

func (s *session) Ended(cause error) {
	if !errors.Is(cause, ErrClosed) {
		cause = fmt.Errorf("%w: %w", ErrSessionLost, cause)
	}
	c := s.core
	c.mu.Lock()
	s.cancel(cause)
	s.link = nil
	c.mu.Unlock()

	s.endHolds(cause)

	c.mu.Lock()
	defer c.mu.Unlock()
	if state := c.state.State; state != Connecting && state != Lost {
		c.enter(Lost, cause)
	}
	c.wake()
}
