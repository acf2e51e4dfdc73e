package driver

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/docent-go/docent/internal/wire"
)

// zkBuffer is room for all that a zk.Conn sends and receives here.
const zkBuffer = 1024

var errClosed = errors.New("connection closed")

// zkConn is a zk.Conn whose every dial gives a tap.
type zkConn struct {
	conn   *zk.Conn
	events <-chan zk.Event // closed when conn's goroutines have stopped
	dialed chan net.Conn
	quit   chan struct{}
}

func openZK(timeout time.Duration) (*zkConn, error) {
	z := &zkConn{dialed: make(chan net.Conn), quit: make(chan struct{})}
	var err error
	z.conn, z.events, err = zk.Connect([]string{"tap"}, timeout,
		zk.WithDialer(z.dial), zk.WithHostProvider(z), zk.WithLogger(z),
		zk.WithMaxBufferSize(zkBuffer), zk.WithMaxConnBufferSize(zkBuffer))
	if err != nil {
		return nil, fmt.Errorf("start the driver: %w", err)
	}
	return z, nil
}

func (z *zkConn) dial(string, string, time.Duration) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case z.dialed <- ours:
		return theirs, nil
	case <-z.quit:
		return nil, errClosed
	}
}

// Next reports the end of a round only when closing, because that is where
// zk.Conn both sleeps for a second and checks whether it should stop.
func (z *zkConn) Next() (server string, roundOver bool) {
	select {
	case <-z.quit:
		return "tap", true
	default:
		return "tap", false
	}
}

func (*zkConn) Init([]string) error   { return nil }
func (*zkConn) Len() int              { return 1 }
func (*zkConn) Connected()            {}
func (*zkConn) Printf(string, ...any) {}

// accept waits for the next connection and its handshake.
func (z *zkConn) accept() (tap, wire.ConnectRequest) {
	for {
		t := tap{<-z.dialed}
		var hello wire.ConnectRequest
		if t.read(&hello) == nil {
			return t, hello
		}
		t.close()
	}
}

// welcome answers the handshake, and returns the tap that took the answer. In a
// long outage zk.Conn gives up on a handshake, and repeats it on a new connection.
func (z *zkConn) welcome(t tap, answer wire.ConnectResponse) tap {
	for t.write(&answer) != nil {
		t.close()
		t, _ = z.accept()
	}
	return t
}

// close has zk.Conn close the session over link, for which it allows a second.
func (z *zkConn) close(t tap, link *Link) {
	close(z.quit)
	z.conn.Close()
	link.drop(errClosed)
	t.close()
	for range z.events {
	}
}

// dismiss stops zk.Conn without a server. Its Close waits a second for a reply
// even when it has no connection, so the tap plays the server's part.
func (z *zkConn) dismiss(t tap) {
	t = z.welcome(t, wire.ConnectResponse{SessionID: 1, TimeoutMs: 60_000})
	nowhere := newLink(nil)
	nowhere.failUnanswered()
	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		t.relay(nowhere)
	}()
	z.close(t, nowhere)
	<-relayed
}

// A tap is our end of one of zk.Conn's connections.
type tap struct{ pipe net.Conn }

func (t tap) read(r wire.Record) error {
	frame, err := wire.ReadFrame(t.pipe, zkBuffer)
	if err != nil {
		return err
	}
	return wire.Decode(frame, r)
}

func (t tap) write(r wire.Record) error {
	_, err := t.pipe.Write(wire.Append(nil, r))
	return err
}

func (t tap) close() { _ = t.pipe.Close() }

// relay passes zk.Conn's pings and its closing request through link. It
// answers even when the server did not: what a silence means is the link's call.
func (t tap) relay(link *Link) {
	defer link.drop(errClosed)
	for {
		var req wire.Request
		if t.read(&req) != nil {
			return
		}
		if call := NewCall(&req); link.Send(call) {
			select {
			case <-call.Done():
			case <-link.ctx.Done():
			}
		}
		if t.write(&wire.Header{Xid: req.Xid}) != nil {
			return
		}
	}
}
