package driver

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/docent-go/docent/internal/wire"
)

const (
	handshakeTimeout = 2 * time.Second
	maxPause         = time.Second
	// A connection that lasted this long is replaced without a pause.
	steadyLink = time.Second
)

// A redialer finds a session its next connection.
type redialer struct {
	session      *Session
	pauses       *backoff.ExponentialBackOff
	lastRound    time.Time
	failedRounds int
	fresh        bool // whether the last handshake asked for a new session
}

func newRedialer(s *Session) *redialer {
	return &redialer{session: s, pauses: backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(5*time.Millisecond), backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0))}
}

// connect tries the servers, round after round, until one takes the session.
// It returns nil once the session has ended.
func (d *redialer) connect(hello wire.ConnectRequest) *Link {
	s := d.session
	d.fresh = hello.SessionID == 0
	d.failedRounds = 0
	if time.Since(d.lastRound) > steadyLink {
		d.pauses.Reset()
	}
	for d.pause() {
		hello.LastZxid = s.LastZxid()
		// A server without a quorum cannot resume a session, and is a last resort.
		hello.ReadOnly = s.cfg.ReadOnly && d.fresh && d.failedRounds > 0
		for _, server := range s.cfg.Servers.round(s.ctx, &s.workers) {
			link, err := d.handshake(server, hello)
			switch {
			case err == nil && link.welcome.SessionID != 0:
				s.negotiated(link.welcome)
				return link
			case err == nil:
				_ = link.socket.Close()
				s.End(ErrExpired)
				return nil
			case s.ctx.Err() != nil:
				return nil
			}
			s.cfg.Servers.report(server, err)
		}
		d.failedRounds++
		s.listener.Unreachable()
	}
	return nil
}

// pause spaces the starts of rounds, closely enough to save a lease.
func (d *redialer) pause() bool {
	s := d.session
	d.pauses.MaxInterval = maxPause
	if !d.fresh {
		d.pauses.MaxInterval = min(maxPause, s.Timeout()/30)
	}
	if wait := time.Until(d.lastRound.Add(d.pauses.NextBackOff())); wait > 0 {
		select {
		case <-time.After(wait):
		case <-s.ctx.Done():
		}
	}
	d.lastRound = time.Now()
	return s.ctx.Err() == nil
}

// patience is how long one server gets. With a session at stake a stalled
// server must not use up the lease; without one, a slow server is better than none.
func (d *redialer) patience() time.Duration {
	if d.fresh {
		return handshakeTimeout * time.Duration(min(1+d.failedRounds, 5))
	}
	return min(d.session.beatInterval(), handshakeTimeout)
}

func (d *redialer) handshake(server endpoint, hello wire.ConnectRequest) (*Link, error) {
	s := d.session
	patience := d.patience()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	socket, err := s.cfg.Servers.Dial(ctx, "tcp", server.addr)
	if err != nil {
		return nil, err
	}
	link := newLink(s)
	link.server, link.socket, link.stream = server, socket, s.cfg.Servers.secure(socket, server)
	link.touches.confirmable = time.Now()

	interrupt := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err = link.greet(hello)
	if !interrupt() {
		err = fmt.Errorf("no answer within %v", patience)
	}
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("handshake: %w", err)
	}
	return link, nil
}

func (l *Link) greet(hello wire.ConnectRequest) error {
	if _, err := l.stream.Write(wire.Append(nil, &hello)); err != nil {
		return err
	}
	// The reply must fit zk.Conn's own handshake buffer when it is sent back.
	frame, err := wire.ReadFrame(l.stream, 128)
	if err != nil {
		return err
	}
	if err := wire.Decode(frame, &l.welcome); err != nil {
		return err
	}
	switch id := l.welcome.SessionID; {
	case id == 0 && hello.SessionID != 0:
		return nil // expired
	case id == 0, l.welcome.TimeoutMs <= 0, hello.SessionID != 0 && id != hello.SessionID, l.welcome.ReadOnly && !hello.ReadOnly:
		return fmt.Errorf("%w: not the session that was asked for", wire.ErrMalformed)
	}
	return nil
}
