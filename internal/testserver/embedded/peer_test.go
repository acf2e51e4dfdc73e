package embedded_test

import (
	"errors"
	"net"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/wire"
)

const patience = time.Minute

var openACL = []wire.ACL{{Perms: 31, Scheme: "world", ID: "anyone"}}

// A peer is a bare client that speaks frames, one request at a time.
type peer struct {
	t       require.TestingT
	link    net.Conn
	granted wire.ConnectResponse
	xid     int32
	events  []wire.Event
}

// greet sends the handshake, and reads nothing.
func greet(t require.TestingT, link net.Conn, hello wire.ConnectRequest) *peer {
	p := &peer{t: t, link: link}
	p.send(&hello)
	return p
}

// shake sends the handshake and reads the answer.
func shake(t require.TestingT, link net.Conn, hello wire.ConnectRequest) *peer {
	p := greet(t, link, hello)
	require.NoError(t, wire.Decode(p.frame(), &p.granted))
	return p
}

func newSession(timeout time.Duration) wire.ConnectRequest {
	return wire.ConnectRequest{TimeoutMs: int32(timeout.Milliseconds()), Password: make([]byte, 16)}
}

// again is the handshake that resumes p's session.
func (p *peer) again() wire.ConnectRequest {
	return wire.ConnectRequest{TimeoutMs: p.granted.TimeoutMs, SessionID: p.granted.SessionID, Password: p.granted.Password}
}

func (p *peer) write(frames []byte) error {
	if err := p.link.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := p.link.Write(frames)
	return err
}

func (p *peer) send(r wire.Record) {
	require.NoError(p.t, p.write(wire.Append(nil, r)))
}

func (p *peer) frame() []byte {
	frame, err := wire.ReadFrame(p.link, 64<<20)
	require.NoError(p.t, err)
	return frame
}

// reply reads up to the next reply, and keeps the events before it.
func (p *peer) reply(op wire.Op) wire.Response {
	for {
		frame := p.frame()
		var event wire.Event
		if wire.Decode(frame, &event) == nil && event.Xid == wire.XidEvent {
			p.events = append(p.events, event)
			continue
		}
		res := wire.Response{Op: op}
		require.NoError(p.t, wire.Decode(frame, &res))
		require.Len(p.t, frame, len(wire.Append(nil, &res))-4, "the reply to %v has bytes left over", op)
		return res
	}
}

func (p *peer) do(req wire.Request) wire.Response {
	p.xid++
	req.Xid = p.xid
	p.send(&req)
	return p.reply(req.Op)
}

func (p *peer) must(req wire.Request) wire.Response {
	res := p.do(req)
	require.Equal(p.t, wire.OK, res.Err, "%v %s", req.Op, req.Path)
	return res
}

func (p *peer) exists(path string) bool {
	return p.do(wire.Request{Op: wire.OpExists, Path: path}).Err == wire.OK
}

// takeEvents returns the events that have been read, and forgets them.
func (p *peer) takeEvents() []wire.Event {
	events := p.events
	p.events = nil
	return events
}

// requireDropped waits for the server to close the connection without another frame.
func (p *peer) requireDropped() {
	_, err := p.link.Read(make([]byte, 1))
	require.Error(p.t, err)
	var timeout net.Error
	require.False(p.t, errors.As(err, &timeout) && timeout.Timeout(), "the connection stayed open")
}

func create(path string, mode int32) wire.Request {
	req := wire.Request{Op: wire.OpCreate2, Path: path, Mode: mode, ACL: openACL}
	if mode == wire.ModeContainer {
		req.Op = wire.OpCreateContainer
	}
	return req
}

func createTTL(path string, ttl time.Duration) wire.Request {
	return wire.Request{Op: wire.OpCreateTTL, Path: path, Mode: wire.ModeTTL, TTL: ttl.Milliseconds(), ACL: openACL}
}

func remove(path string) wire.Request {
	return wire.Request{Op: wire.OpDelete, Path: path, Version: wire.AnyVersion}
}

func set(path string, data []byte) wire.Request {
	return wire.Request{Op: wire.OpSetData, Path: path, Data: data, Version: wire.AnyVersion}
}

func watch(path string) wire.Request {
	return wire.Request{Op: wire.OpGetData, Path: path, Watch: true}
}

func multi(steps ...wire.Request) wire.Request {
	return wire.Request{Op: wire.OpMulti, Ops: steps}
}
