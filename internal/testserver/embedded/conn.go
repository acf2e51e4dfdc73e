package embedded

import (
	"bufio"
	"net"
	"sync"

	"github.com/docent-go/docent/internal/wire"
)

// A conn is one client connection. The server's lock guards all but link.
type conn struct {
	link     net.Conn
	session  *session // nil before the handshake
	identity identity
	out      []byte     // frames that the writer has yet to take
	ending   bool       // no more requests are served, nor frames queued
	wake     *sync.Cond // signals a change of out or ending
}

func newConn(link net.Conn, mu *sync.Mutex) *conn {
	return &conn{link: link, identity: identityOf(link.RemoteAddr()), wake: sync.NewCond(mu)}
}

func (c *conn) send(r wire.Record) {
	c.out = wire.Append(c.out, r)
	c.wake.Signal()
}

func (c *conn) notify(event wire.EventType, path string) {
	c.send(&wire.Event{
		Header: wire.Header{Xid: wire.XidEvent, Zxid: -1},
		Type:   event, State: wire.StateConnected, Path: path,
	})
}

// hangUp ends c once its queued frames are written. The session lives on.
func (s *Server) hangUp(c *conn) {
	c.ending = true
	c.wake.Signal()
	s.watches.forget(c)
	if c.session != nil && c.session.conn == c {
		c.session.conn = nil
	}
}

// drop ends c at once. It ignores nil, and a connection already dropped.
func (s *Server) drop(c *conn) {
	if _, open := s.conns[c]; !open {
		return
	}
	s.hangUp(c)
	c.out = nil
	delete(s.conns, c)
	s.dropped = append(s.dropped, c.link)
}

// read serves c's frames in order. It reads on after a hang-up, so that a
// client blocked in a write can get to its last reply.
func (s *Server) read(c *conn) {
	in := bufio.NewReader(c.link)
	for {
		frame, err := wire.ReadFrame(in, wire.MaxFrame)
		s.mu.Lock()
		switch {
		case err != nil:
			s.drop(c)
		case c.ending:
		case c.session == nil:
			s.handshake(c, frame)
		default:
			s.serve(c, frame)
		}
		if err != nil || in.Buffered() == 0 {
			s.tree.settle()
		}
		s.unlock()
		if err != nil {
			return
		}
	}
}

// write sends c's queue, as many frames at a time as have gathered.
func (s *Server) write(c *conn) {
	var batch []byte
	for {
		s.mu.Lock()
		for len(c.out) == 0 && !c.ending {
			c.wake.Wait()
		}
		batch, c.out = c.out, batch[:0]
		s.unlock()
		if len(batch) == 0 {
			break
		}
		if _, err := c.link.Write(batch); err != nil {
			break
		}
	}
	s.mu.Lock()
	defer s.unlock()
	s.drop(c)
}
