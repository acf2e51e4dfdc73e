package proxy

import (
	"bufio"
	"encoding/binary"
	"math"
	"net"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

const (
	bufferSize = 64 << 10
	// maxHandshake tells a handshake's length from the first bytes of TLS or of a four-letter word.
	maxHandshake = 1 << 10
	// maxBatch bounds how many frames that arrived together are passed on together.
	maxBatch = 256
)

// A stream is one direction of a conn. One goroutine reads into a queue with no
// bound, and another forwards from it.
type stream struct {
	conn     *conn
	from, to net.Conn
	ready    chan struct{}

	mu        sync.Mutex
	queue     []batch
	abandoned bool // the sender hung up inside a blackhole

	// The forwarding goroutine owns these.
	greeted bool
	out     []byte
}

// A batch is what arrived together. One with no bodies ends the stream.
type batch struct {
	due    time.Time
	bodies [][]byte
}

func (s *stream) read() {
	defer s.push(nil)
	c := s.conn
	in := bufio.NewReaderSize(s.from, bufferSize)
	if _, err := in.Peek(1); err != nil {
		return
	}
	// The client speaks first, so this is settled before the server says anything.
	if s == c.up && !c.opaque.Load() {
		prefix, err := in.Peek(4)
		c.opaque.Store(err != nil || binary.BigEndian.Uint32(prefix) > maxHandshake)
	}
	var bodies [][]byte
	for first := true; ; first = false {
		body, err := s.next(in)
		if err != nil {
			if len(bodies) > 0 {
				s.push(bodies)
			}
			return
		}
		if first && s == c.down && !c.opaque.Load() {
			c.link.noteHandshake(c, body)
		}
		if bodies = append(bodies, body); !holdsFrame(in) || len(bodies) == maxBatch {
			s.push(bodies)
			bodies = nil
		}
	}
}

// next reads a frame, or whatever has arrived on an opaque connection.
func (s *stream) next(in *bufio.Reader) ([]byte, error) {
	if !s.conn.opaque.Load() {
		return wire.ReadFrame(in, math.MaxInt32)
	}
	if _, err := in.Peek(1); err != nil {
		return nil, err
	}
	chunk := make([]byte, in.Buffered())
	_, err := in.Read(chunk)
	return chunk, err
}

// holdsFrame reports whether a whole frame can be read without waiting.
func holdsFrame(in *bufio.Reader) bool {
	if in.Buffered() < 4 {
		return false
	}
	prefix, _ := in.Peek(4)
	return int64(binary.BigEndian.Uint32(prefix)) <= int64(in.Buffered()-4)
}

func (s *stream) push(bodies [][]byte) {
	l := s.conn.link
	l.mu.Lock()
	due, blackhole := time.Now().Add(l.delay), l.blackhole
	l.mu.Unlock()

	s.mu.Lock()
	s.queue = append(s.queue, batch{due, bodies})
	s.abandoned = bodies == nil && blackhole
	s.mu.Unlock()
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *stream) forward() {
	defer s.conn.close()
	defer s.flush()
	for await(s, s.ready) {
		s.mu.Lock()
		queue := s.queue
		s.queue = nil
		s.mu.Unlock()
		for _, b := range queue {
			if !s.awaitTime(b.due) || !s.awaitFlow() || b.bodies == nil || !s.pass(b.bodies) {
				return
			}
		}
	}
}

func (s *stream) pass(bodies [][]byte) bool {
	for _, body := range bodies {
		switch {
		case s.conn.opaque.Load():
			s.out = append(s.out, body...)
		case s.conn.admit(s, body):
			s.out = wire.AppendFrame(s.out, body)
		default:
			return false
		}
	}
	return true
}

// flush writes what has passed. If that fails the receiver has gone, and the
// other stream ends the connection once it has delivered the last words.
func (s *stream) flush() {
	if len(s.out) > 0 {
		_, _ = s.to.Write(s.out)
	}
	if s.out = s.out[:0]; cap(s.out) > bufferSize {
		s.out = nil
	}
}

// await flushes, then waits for event. It reports false if the connection closes first.
func await[T any](s *stream, event <-chan T) bool {
	s.flush()
	select {
	case <-event:
		return true
	case <-s.conn.closed:
		return false
	}
}

func (s *stream) awaitTime(due time.Time) bool {
	if time.Until(due) <= 0 {
		return true
	}
	if sleep := s.conn.link.cfg.Sleep; sleep != nil {
		s.flush()
		sleep(time.Until(due))
		return true
	}
	return await(s, time.After(time.Until(due)))
}

// awaitFlow waits out a stall, and reports whether the stream may go on.
func (s *stream) awaitFlow() bool {
	l := s.conn.link
	for {
		l.mu.Lock()
		stalled, flowing := l.stalled(), l.flowing
		l.mu.Unlock()
		if !stalled {
			break
		}
		if !await(s, flowing) {
			return false
		}
	}
	select {
	case <-s.conn.closed:
		return false
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		return !s.abandoned
	}
}
