package framework_test

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/wire"
)

// A mock server answers all requests as if /a held "v", but for the first one
// about /a, to which it says what fault makes of the right reply.
type mock struct {
	welcome []byte
	fault   func(right wire.Response) []byte
	struck  atomic.Bool
	dials   atomic.Int32
}

var goodWelcome = wire.Append(nil, &wire.ConnectResponse{TimeoutMs: 10_000, SessionID: 7, Password: make([]byte, 16)})

func (m *mock) dial(context.Context, string, string) (net.Conn, error) {
	m.dials.Add(1)
	near, far := net.Pipe()
	go m.serve(far)
	return near, nil
}

func (m *mock) serve(conn net.Conn) {
	defer conn.Close()
	if _, err := wire.ReadFrame(conn, wire.MaxFrame); err != nil {
		return
	}
	for out := m.welcome; ; {
		_, _ = conn.Write(out) // The read fails too.
		var req wire.Request
		if frame, err := wire.ReadFrame(conn, wire.MaxFrame); err != nil || wire.Decode(frame, &req) != nil {
			return
		}
		right := wire.Response{Header: wire.Header{Xid: req.Xid, Zxid: 5}, Op: req.Op, Data: []byte("v"), Stat: wire.Stat{Czxid: 1, Mzxid: 9}}
		for _, step := range req.Ops {
			right.Results = append(right.Results, wire.Response{Op: step.Op, Data: right.Data})
			req.Path = step.Path
		}
		if out = wire.Append(nil, &right); req.Path == "/a" && !m.struck.Swap(true) {
			out = m.fault(right)
		}
	}
}

func (m *mock) connect(t *testing.T) (*framework.Client, error) {
	return framework.Connect(within(t, patience), "mock.test", framework.WithDialer(m.dial))
}

func saying(text string) func(wire.Response) []byte {
	return func(wire.Response) []byte { return []byte(text) }
}

func altered(change func(*wire.Response)) func(wire.Response) []byte {
	return func(r wire.Response) []byte { change(&r); return wire.Append(nil, &r) }
}

var brokenReplies = map[string]func(wire.Response) []byte{
	"silence":            saying(""),
	"another protocol":   saying("HTTP/1.1 400 Bad Request\r\n\r\n"),
	"negative length":    saying("\xff\xff\xff\xff"),
	"empty frame":        saying("\x00\x00\x00\x00"),
	"endless frame":      saying("\x7f\xff\xff\xff0123456789abcdef"),
	"half a frame":       func(r wire.Response) []byte { return wire.Append(nil, &r)[:25] },
	"header alone":       func(r wire.Response) []byte { return wire.Append(nil, &r.Header) },
	"out of turn":        altered(func(r *wire.Response) { r.Xid += 5 }),
	"unasked auth reply": altered(func(r *wire.Response) { r.Xid = wire.XidAuth }),
	"short event":        func(wire.Response) []byte { return wire.Append(nil, &wire.Header{Xid: wire.XidEvent}) },
	"session moved":      altered(func(r *wire.Response) { r.Err = wire.SessionMoved }),
	"too many results": altered(func(r *wire.Response) {
		r.Op, r.Results = wire.OpMulti, slices.Repeat([]wire.Response{{Op: wire.OpCheck}}, 3)
	}),
}

func TestBrokenReplyCostsOneConnection(t *testing.T) {
	t.Parallel()
	calls := map[string]func(*testing.T, *framework.Client){
		"a read is repeated": func(t *testing.T, c *framework.Client) {
			results, err := c.Read(t.Context(), framework.GetOp("/a"))
			require.NoError(t, err)
			assert.Equal(t, "v", string(results[0].Data))
		},
		"a write is not": func(t *testing.T, c *framework.Client) {
			assert.ErrorIs(t, errOf(c.Txn(t.Context(), framework.SetOp("/a", nil))), framework.ErrUnknownOutcome)
		},
	}
	for name, fault := range brokenReplies {
		for outcome, call := range calls {
			t.Run(name+"/"+outcome, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					m := &mock{welcome: goodWelcome, fault: fault}
					c, err := m.connect(t)
					require.NoError(t, err)
					defer c.Close()
					call(t, c)
					assert.EqualValues(t, 2, m.dials.Load())
				})
			})
		}
	}
}

func TestStrayEventsAreIgnoredAndUnknownCodesNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &mock{welcome: goodWelcome, fault: func(r wire.Response) (out []byte) {
			for i, path := range []string{"", "no slash", "/", "/a", "//", "a/b"} {
				out = wire.Append(out, &wire.Event{Header: wire.Header{Xid: wire.XidEvent}, Type: wire.EventType(i), Path: path})
			}
			r.Err = -999
			return wire.Append(out, &r)
		}}
		c, err := m.connect(t)
		require.NoError(t, err)
		defer c.Close()
		s, err := c.Session(t.Context())
		require.NoError(t, err)
		w := s.NewWatcher()
		require.NoError(t, w.Recursive(t.Context(), "/tree"))
		assert.ErrorContains(t, errOfRead(c.Get(t.Context(), "/a")), "code -999")
		assert.Empty(t, w.Drain())
		assert.EqualValues(t, 1, m.dials.Load())
	})
}

func TestBrokenHandshakeGivesNoSession(t *testing.T) {
	t.Parallel()
	for name, welcome := range map[string][]byte{
		"another protocol": []byte("SSH-2.0-OpenSSH\r\n"),
		"bare header":      wire.Append(nil, &wire.Header{}),
		"no session":       wire.Append(nil, &wire.ConnectResponse{TimeoutMs: 10_000}),
		"no timeout":       wire.Append(nil, &wire.ConnectResponse{SessionID: 7}),
		"long password":    wire.Append(nil, &wire.ConnectResponse{TimeoutMs: 10_000, SessionID: 7, Password: make([]byte, 4096)}),
		"read-only":        wire.Append(nil, &wire.ConnectResponse{TimeoutMs: 10_000, SessionID: 7, ReadOnly: true}),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &mock{welcome: welcome}
				assert.ErrorContains(t, errOf(m.connect(t)), "mock.test:2181: handshake")
				assert.Less(t, int(m.dials.Load()), 2*int(patience/time.Second))
			})
		})
	}
}
