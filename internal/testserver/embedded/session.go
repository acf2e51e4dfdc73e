package embedded

import (
	"bytes"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

const passwordSize = 16

type session struct {
	id       int64
	password []byte
	timeout  time.Duration
	deadline time.Time
	conn     *conn // nil while the client is away
}

func (s *session) touch() {
	s.deadline = time.Now().Add(s.timeout)
}

// handshake answers a connection's first frame, which opens or resumes a session.
func (s *Server) handshake(c *conn, frame []byte) {
	var req wire.ConnectRequest
	if wire.Decode(frame, &req) != nil || req.LastZxid > s.tree.zxid {
		s.drop(c) // A client that has seen more than we have must try elsewhere.
		return
	}
	sess := s.sessionFor(&req)
	if sess == nil {
		c.send(&wire.ConnectResponse{Password: make([]byte, passwordSize)})
		s.hangUp(c)
		return
	}
	asked := time.Duration(req.TimeoutMs) * time.Millisecond
	sess.timeout = min(max(asked, s.config.MinTimeout), s.config.MaxTimeout)
	sess.touch()
	sess.conn, c.session = c, sess
	c.send(&wire.ConnectResponse{
		TimeoutMs: int32(sess.timeout.Milliseconds()), SessionID: sess.id, Password: sess.password,
	})
}

// sessionFor returns nil if the client must be told that its session expired.
func (s *Server) sessionFor(req *wire.ConnectRequest) *session {
	if req.SessionID == 0 {
		s.tree.zxid++ // Opening a session is a transaction.
		s.lastSessionID++
		sess := &session{id: s.lastSessionID, password: []byte(rand.Text()[:passwordSize])}
		s.sessions[sess.id] = sess
		return sess
	}
	sess := s.sessions[req.SessionID]
	if sess == nil {
		return nil
	}
	s.drop(sess.conn) // A real server does this before it looks at the password.
	if !bytes.Equal(req.Password, sess.password) {
		return nil
	}
	return sess
}

func (s *Server) expireSessions() {
	now := time.Now()
	for _, sess := range s.sessions {
		if now.After(sess.deadline) {
			s.expire(sess)
		}
	}
}

// expire tells the client nothing. It finds out when it reconnects.
func (s *Server) expire(sess *session) {
	s.drop(sess.conn)
	s.endSession(sess)
}

// endSession removes a session and its ephemeral nodes in one transaction.
func (s *Server) endSession(sess *session) {
	delete(s.sessions, sess.id)
	tx := s.tree.begin(nil)
	for _, path := range slices.Sorted(maps.Keys(s.tree.ephemerals[sess.id])) {
		tx.remove(path)
	}
	s.watches.fire(tx.changes)
}
