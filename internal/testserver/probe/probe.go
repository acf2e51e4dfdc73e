// Package probe is the least client that the test kit needs to look at a
// server and tidy it. It is independent of the client under test.
package probe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"path"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// ErrExpired means that the server does not know the session.
var ErrExpired = errors.New("session has expired")

// A Dialer opens a connection to a server.
type Dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// A Session is one connection, for one goroutine. It never reconnects.
type Session struct {
	conn   net.Conn
	in     *bufio.Reader
	xid    int32
	detach func() bool
}

// Open starts a session, which works until ctx ends.
func Open(ctx context.Context, dial Dialer, addr string) (*Session, error) {
	return Resume(ctx, dial, addr, wire.ConnectResponse{
		TimeoutMs: int32((30 * time.Second).Milliseconds()),
		Password:  make([]byte, 16),
	})
}

// Resume continues the session that a server granted, or returns ErrExpired.
func Resume(ctx context.Context, dial Dialer, addr string, granted wire.ConnectResponse) (*Session, error) {
	conn, err := dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	s := &Session{conn: conn, in: bufio.NewReader(conn), detach: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	var reply wire.ConnectResponse
	err = s.send(&wire.ConnectRequest{
		TimeoutMs: granted.TimeoutMs, SessionID: granted.SessionID, Password: granted.Password, ReadOnly: granted.ReadOnly,
	})
	if err == nil {
		err = s.receive(&reply)
	}
	if err == nil && reply.SessionID == 0 {
		err = ErrExpired
	}
	if err != nil {
		s.Drop()
		return nil, fmt.Errorf("handshake with %s: %w", addr, err)
	}
	return s, nil
}

func (s *Session) send(r wire.Record) error {
	_, err := s.conn.Write(wire.Append(nil, r))
	return err
}

func (s *Session) receive(r wire.Record) error {
	frame, err := wire.ReadFrame(s.in, math.MaxInt32)
	if err != nil {
		return err
	}
	return wire.Decode(frame, r)
}

// Do sends a request that sets no watch, and waits for the reply. The server's
// verdict is in the reply, not in the error.
func (s *Session) Do(req wire.Request) (wire.Response, error) {
	s.xid++
	req.Xid = s.xid
	reply := wire.Response{Op: req.Op}
	err := s.send(&req)
	if err == nil {
		err = s.receive(&reply)
	}
	if err != nil {
		return reply, fmt.Errorf("%v %s: %w", req.Op, req.Path, err)
	}
	return reply, nil
}

// Must is like Do, but any verdict other than OK is an error.
func (s *Session) Must(req wire.Request) error {
	reply, err := s.Do(req)
	if err == nil && reply.Err != wire.OK {
		err = fmt.Errorf("%v %s: server error %d", req.Op, req.Path, reply.Err)
	}
	return err
}

// A Node is what Walk saw at one path.
type Node struct {
	Path   string
	Stat   wire.Stat
	Denied bool // an ACL hides its Stat and its children
}

// Walk lists root and the nodes under it, parents first and siblings by name.
// It leaves out /zookeeper, and gives up with an error beyond limit nodes.
func (s *Session) Walk(root string, limit int) ([]Node, error) {
	var nodes []Node
	for todo := []string{root}; len(todo) > 0; {
		if len(nodes)+len(todo) > limit {
			return nil, fmt.Errorf("more than %d nodes under %s", limit, root)
		}
		at := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		reply, err := s.Do(wire.Request{Op: wire.OpGetChildren2, Path: at})
		switch {
		case err != nil:
			return nil, err
		case reply.Err == wire.NoNode:
			continue
		case reply.Err != wire.OK && reply.Err != wire.NoAuth:
			return nil, fmt.Errorf("list %s: server error %d", at, reply.Err)
		}
		nodes = append(nodes, Node{Path: at, Stat: reply.Stat, Denied: reply.Err == wire.NoAuth})
		slices.Sort(reply.Children)
		for _, name := range slices.Backward(reply.Children) {
			if child := path.Join(at, name); child != "/zookeeper" {
				todo = append(todo, child)
			}
		}
	}
	return nodes, nil
}

// Close ends the session.
func (s *Session) Close() error {
	defer s.Drop()
	return s.Must(wire.Request{Op: wire.OpClose})
}

// Drop closes the connection and leaves the session alive.
func (s *Session) Drop() {
	s.detach()
	_ = s.conn.Close()
}

// Again pauses briefly between two looks at a server, and reports whether ctx allows another.
func Again(ctx context.Context, pause time.Duration) bool {
	time.Sleep(pause)
	return ctx.Err() == nil
}
