package proxy

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// A conn is one client's connection to one server. This file decides each
// frame's fate, and stream.go moves the bytes.
type conn struct {
	link     *Link
	number   int
	addr     string
	up, down *stream
	opaque   atomic.Bool
	session  atomic.Int64
	closed   chan struct{}
	closing  sync.Once

	mu      sync.Mutex
	pending map[int32][]sent // by xid, which pings share
	doomed  []*Fault         // strike when the connection closes
}

// sent is a request that awaits its reply.
type sent struct {
	frame Frame
	lose  bool
}

func newConn(l *Link, number int, addr string, client, server net.Conn) *conn {
	c := &conn{link: l, number: number, addr: addr, closed: make(chan struct{}), pending: map[int32][]sent{}}
	c.opaque.Store(l.cfg.Opaque)
	c.up = &stream{conn: c, from: client, to: server, ready: make(chan struct{}, 1)}
	c.down = &stream{conn: c, from: server, to: client, ready: make(chan struct{}, 1)}
	return c
}

func (c *conn) start() {
	for _, s := range []*stream{c.up, c.down} {
		c.link.wg.Go(s.read)
		c.link.wg.Go(s.forward)
	}
}

func (c *conn) close() {
	c.closing.Do(func() {
		close(c.closed)
		_ = c.up.from.Close()
		_ = c.up.to.Close()
		c.link.update(func() { delete(c.link.conns, c) })
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.doomed {
		close(f.struck)
	}
	c.doomed = nil
}

// describe says what body is, and whether it is a reply that must be lost.
func (c *conn) describe(s *stream, body []byte) (f Frame, lose bool) {
	first := !s.greeted
	s.greeted = true
	switch {
	case s == c.up && first:
		f = Frame{Kind: Request, Op: OpConnect}
	case s == c.up:
		f = describeRequest(body)
	case first:
		f = Frame{Kind: Reply}
		if c.session.Load() == 0 {
			f.Err = wire.SessionExpired
		}
	default:
		f = describeIncoming(body)
	}
	if f.Kind == Reply {
		req := c.answered(f.Xid)
		f.Op, f.Path, f.Watch, f.Steps, lose = req.frame.Op, req.frame.Path, req.frame.Watch, req.frame.Steps, req.lose
		if f.Op == wire.OpClose {
			c.link.forget(c.session.Load())
		}
	}
	f.Conn, f.Time, f.Size = c.number, time.Now(), len(body)
	return f, lose
}

func (c *conn) answered(xid int32) sent {
	c.mu.Lock()
	defer c.mu.Unlock()
	queue := c.pending[xid]
	if len(queue) > 1 {
		c.pending[xid] = queue[1:]
	} else {
		delete(c.pending, xid)
	}
	if len(queue) == 0 {
		return sent{}
	}
	return queue[0]
}

// admit runs the hooks and faults on one frame, and reports whether it may
// pass. If not, the connection is to be cut.
func (c *conn) admit(s *stream, body []byte) bool {
	f, lose := c.describe(s, body)
	if lose {
		return false
	}
	action := c.judge(s, f)
	if action == CutBefore || action == LoseReply && f.Kind != Request || !s.awaitFlow() {
		return false
	}
	if f.Kind == Request {
		c.mu.Lock()
		c.pending[f.Xid] = append(c.pending[f.Xid], sent{f, action == LoseReply})
		c.mu.Unlock()
	}
	c.link.update(func() {
		if c.link.recording {
			f.Time = time.Now()
			c.link.frames = append(c.link.frames, f)
		}
	})
	return true
}

func (c *conn) judge(s *stream, f Frame) Action {
	c.link.mu.Lock()
	hooks, faults := c.link.hooks, c.link.faults
	c.link.mu.Unlock()

	action := Pass
	for _, h := range hooks {
		s.flush() // A hook may block or cut, and earlier frames have passed.
		action = max(action, h.call(f))
	}
	fault := claim(faults, f)
	if fault == nil {
		return action
	}
	if fault.action == Hold {
		s.flush()
		close(fault.struck)
		await(s, fault.released)
		return action
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.doomed = append(c.doomed, fault)
	return max(action, fault.action)
}
