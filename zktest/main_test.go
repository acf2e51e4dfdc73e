package zktest_test

import (
	"fmt"
	"net"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/internal/wire"
	"github.com/docent-go/docent/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A peer speaks the protocol by hand, so that a test knows every frame that it sends.
type peer struct {
	t       *testing.T
	conn    net.Conn
	granted wire.ConnectResponse
	xid     int32
}

func greet(t *testing.T, conn net.Conn, granted wire.ConnectResponse) *peer {
	t.Helper()
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	p := &peer{t: t, conn: conn}
	_, err := conn.Write(wire.Append(nil, &wire.ConnectRequest{
		TimeoutMs: 60000, SessionID: granted.SessionID, Password: append([]byte{}, granted.Password...),
	}))
	require.NoError(t, err)
	require.NoError(t, p.read(&p.granted))
	return p
}

func resume(t *testing.T, link *zktest.Link, addr string, granted wire.ConnectResponse) *peer {
	t.Helper()
	conn, err := link.Dial(t.Context(), "tcp", addr)
	require.NoError(t, err)
	return greet(t, conn, granted)
}

func connect(t *testing.T, link *zktest.Link, addr string) *peer {
	t.Helper()
	return resume(t, link, addr, wire.ConnectResponse{})
}

func setUp(t *testing.T, opts ...zktest.Option) (*zktest.Server, *zktest.Link, *peer) {
	t.Helper()
	srv := zktest.NewServer(t, opts...)
	link := srv.NewLink()
	return srv, link, connect(t, link, srv.Addr())
}

// send writes the requests at once.
func (p *peer) send(requests ...wire.Request) {
	p.t.Helper()
	var out []byte
	for _, req := range requests {
		p.xid++
		req.Xid = p.xid
		out = wire.Append(out, &req)
	}
	_, err := p.conn.Write(out)
	require.NoError(p.t, err)
}

func (p *peer) read(r wire.Record) error {
	frame, err := wire.ReadFrame(p.conn, wire.MaxFrame)
	if err != nil {
		return err
	}
	return wire.Decode(frame, r)
}

// await reads up to the reply to the last request, and requires success.
func (p *peer) await() {
	p.t.Helper()
	for h := (wire.Header{}); h.Xid != p.xid; {
		require.NoError(p.t, p.read(&h))
		require.Equal(p.t, wire.OK, h.Err)
	}
}

func (p *peer) do(requests ...wire.Request) {
	p.t.Helper()
	p.send(requests...)
	p.await()
}

func (p *peer) ping() {
	p.t.Helper()
	_, err := p.conn.Write(wire.Append(nil, &wire.Request{Xid: wire.XidPing, Op: wire.OpPing}))
	require.NoError(p.t, err)
	require.NoError(p.t, p.read(new(wire.Header)))
}

// drain counts the frames that arrive before the connection closes.
func (p *peer) drain() (frames int) {
	p.t.Helper()
	for ; ; frames++ {
		if err := p.read(new(wire.Header)); err != nil {
			require.NotContains(p.t, err.Error(), "timeout")
			return frames
		}
	}
}

func create(path string, mode int32) wire.Request {
	return wire.Request{Op: wire.OpCreate, Path: path, Mode: mode, ACL: []wire.ACL{{Perms: 31, Scheme: "world", ID: "anyone"}}}
}

func persistent(path string) wire.Request { return create(path, wire.ModePersistent) }

func ephemeral(path string) wire.Request { return create(path, wire.ModeEphemeral) }

func watch(path string) wire.Request {
	return wire.Request{Op: wire.OpGetData, Path: path, Watch: true}
}

func dialTCP(t *testing.T, addr string) (net.Conn, error) {
	t.Helper()
	return new(net.Dialer).DialContext(t.Context(), "tcp", addr)
}

func lines(frames []zktest.Frame) (all []string) {
	for _, f := range frames {
		all = append(all, f.String())
	}
	return all
}

// outcome runs test against a stand-in for t, and returns how it failed or why it was skipped.
func outcome(t *testing.T, test func(testing.TB)) string {
	t.Helper()
	spy := &spyTB{TB: t}
	var wg sync.WaitGroup
	wg.Go(func() { test(spy) })
	wg.Wait()
	return spy.said
}

type spyTB struct {
	testing.TB
	said string
}

func (s *spyTB) Error(args ...any) { s.said = "error: " + fmt.Sprint(args...) }

func (s *spyTB) Fatal(args ...any) {
	s.said = "fatal: " + fmt.Sprint(args...)
	runtime.Goexit()
}

func (s *spyTB) Skipf(format string, args ...any) {
	s.said = "skip: " + fmt.Sprintf(format, args...)
	runtime.Goexit()
}
