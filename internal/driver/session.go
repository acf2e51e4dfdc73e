// Package driver keeps one ZooKeeper session alive.
//
// A zk.Conn from go-zookeeper owns the session: its id and password, the
// handshakes that resume it, keep-alive pings and the closing request. It
// talks to a tap in place of a socket. Every other request goes through the
// one ordered queue of the present Link, which knows whether it was sent.
package driver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// The reasons for which a session ends by itself.
var (
	ErrExpired    = errors.New("the server expired it")
	ErrTimedOut   = errors.New("no server answered within the session timeout")
	ErrReadOnly   = errors.New("it was read-only")
	ErrAuthFailed = errors.New("the credentials were refused")
)

// Config is what a session needs.
type Config struct {
	Servers              *Servers
	Auth                 *Auth
	Timeout              time.Duration // asked for; the server has the last word
	ReadOnly             bool          // whether a server without a quorum will do
	MaxRequest, MaxReply int
}

// A Listener follows a session. Its methods must not block.
type Listener interface {
	// Connected comes after the credentials and before any reply on the link.
	Connected(*Link)
	// Disconnected comes after the link's last reply, and before its
	// unanswered calls fail.
	Disconnected(cause error)
	// Unreachable follows each round in which no server gave a connection.
	Unreachable()
	// Notified comes in order with the replies.
	Notified(wire.Event)
	// LeaseLapsed means that the session is no longer known to be alive.
	LeaseLapsed()
	// Ended comes once, before the server is asked to close the session.
	Ended(cause error)
}

// Session is one ZooKeeper session. Once ended it never opens another.
type Session struct {
	Lease

	cfg      Config
	listener Listener
	ctx      context.Context
	cancel   context.CancelCauseFunc
	ending   sync.Once
	workers  sync.WaitGroup

	born     time.Time
	id       atomic.Int64
	timeout  atomic.Int64 // negotiated
	heardAt  atomic.Int64 // since born
	lastZxid atomic.Int64
	requests atomic.Int64
}

// NewSession returns a session that does nothing until Run.
func NewSession(cfg Config, listener Listener) *Session {
	s := &Session{cfg: cfg, listener: listener, born: time.Now()}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.timeout.Store(int64(cfg.Timeout))
	s.lapsed = listener.LeaseLapsed
	return s
}

// ID is zero until the first handshake.
func (s *Session) ID() int64 { return s.id.Load() }

// Timeout is the negotiated session timeout.
func (s *Session) Timeout() time.Duration { return time.Duration(s.timeout.Load()) }

// nextXid counts on across connections. A follower pairs a commit with a waiting
// request by session and xid alone, so a number used again could give a write
// the result of one that an earlier connection sent.
func (s *Session) nextXid() int32 { return int32((s.requests.Add(1)-1)%math.MaxInt32) + 1 }

// LastZxid is the newest zxid in any reply so far.
func (s *Session) LastZxid() int64 { return s.lastZxid.Load() }

// End ends the session. Run then tells the server, if it is connected.
func (s *Session) End(cause error) {
	s.ending.Do(func() {
		s.revoke()
		s.listener.Ended(cause)
		s.cancel(cause)
	})
}

// Run connects and reconnects until the session ends, and says why it did.
// Every goroutine of the session has stopped by then.
func (s *Session) Run() error {
	defer s.workers.Wait()
	conn, err := openZK(s.cfg.Timeout)
	if err != nil {
		s.End(err)
		return err
	}
	dialer := newRedialer(s)
	for !s.serve(conn, dialer) {
	}
	return context.Cause(s.ctx)
}

// serve carries one of conn's connections from its handshake to its end, and
// reports whether that was the session's end too.
func (s *Session) serve(conn *zkConn, dialer *redialer) (ended bool) {
	tap, hello := conn.accept()
	link := dialer.connect(hello)
	if link == nil {
		conn.dismiss(tap)
		return true
	}
	tap = conn.welcome(tap, link.welcome)
	link.start()
	err := s.cfg.Auth.present(link, dialer.patience())
	s.workers.Go(func() { tap.relay(link) })
	if err == nil {
		s.adopt(link)
	} else {
		s.refused(link, err)
	}

	select {
	case <-link.ctx.Done():
		tap.close()
	case <-s.ctx.Done():
		conn.close(tap, link)
		ended = true
	}
	link.workers.Wait()
	if link.ReadOnly() {
		s.End(ErrReadOnly)
	}
	if err == nil {
		s.listener.Disconnected(context.Cause(link.ctx))
	}
	link.failUnanswered()
	return ended
}

// negotiated records a handshake's result.
func (s *Session) negotiated(welcome wire.ConnectResponse) {
	s.timeout.Store(int64(time.Duration(welcome.TimeoutMs) * time.Millisecond))
	s.heard()
	if s.id.Swap(welcome.SessionID) == 0 {
		s.workers.Go(s.expireInSilence)
	}
}

func (s *Session) adopt(link *Link) {
	s.cfg.Servers.report(link.server, nil)
	link.startBeating()
	s.listener.Connected(link)
	if link.ReadOnly() {
		s.workers.Go(s.seekWritable)
	}
}

func (s *Session) refused(link *Link, err error) {
	err = fmt.Errorf("authenticate: %w", err)
	s.cfg.Servers.report(link.server, err)
	link.drop(err)
	if errors.Is(err, ErrAuthFailed) {
		s.End(err)
		return
	}
	s.listener.Unreachable()
}

func (s *Session) heard() { s.heardAt.Store(int64(time.Since(s.born))) }

func (s *Session) silence() time.Duration {
	return time.Since(s.born) - time.Duration(s.heardAt.Load())
}

// outlast waits until no server has been heard for limit, and reports whether
// that came before done or stop.
func (s *Session) outlast(limit func() time.Duration, done, stop <-chan struct{}) bool {
	timer := time.NewTimer(limit())
	defer timer.Stop()
	for {
		select {
		case <-done:
			return false
		case <-stop:
			return false
		case <-timer.C:
		}
		left := limit() - s.silence()
		if left <= 0 {
			return true
		}
		timer.Reset(left)
	}
}

func (s *Session) expireInSilence() {
	if s.outlast(s.Timeout, nil, s.ctx.Done()) {
		s.End(ErrTimedOut)
	}
}

// seekWritable ends a read-only session once some server grants a full one.
func (s *Session) seekWritable() {
	cfg := s.cfg
	cfg.ReadOnly = false
	p := &probe{}
	p.session = NewSession(cfg, p)
	defer context.AfterFunc(s.ctx, func() { p.session.End(ErrReadOnly) })()
	s.End(p.session.Run())
}

// probe ends its session as soon as it has one.
type probe struct{ session *Session }

func (p *probe) Connected(*Link)   { p.session.End(ErrReadOnly) }
func (*probe) Disconnected(error)  {}
func (*probe) Unreachable()        {}
func (*probe) Notified(wire.Event) {}
func (*probe) LeaseLapsed()        {}
func (*probe) Ended(error)         {}
