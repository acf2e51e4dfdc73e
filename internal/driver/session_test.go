package driver

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	timeout       = 12 * time.Second
	smallestLimit = 1024
)

// A stage runs a session in fake time, and lets the test play its server.
type stage struct {
	*testing.T
	session *Session
	dialed  chan net.Conn
	links   chan *Link
	ended   chan error

	conn net.Conn
	link *Link
}

func (s *stage) Connected(l *Link) { s.links <- l }
func (*stage) Disconnected(error)  {}
func (*stage) Unreachable()        {}
func (*stage) Notified(wire.Event) {}
func (*stage) LeaseLapsed()        {}
func (*stage) Ended(error)         {}

func play(t *testing.T, test func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stage{T: t, dialed: make(chan net.Conn), links: make(chan *Link, 1), ended: make(chan error, 1)}
		servers := &Servers{Dial: s.dial}
		servers.Set([]string{"zk.test:2181"})
		s.session = NewSession(Config{Servers: servers, Auth: new(Auth), Timeout: time.Minute, MaxRequest: smallestLimit, MaxReply: smallestLimit}, s)
		stopped := make(chan struct{})
		go func() { s.ended <- s.session.Run(); close(stopped) }()
		defer func() { s.session.End(context.Canceled); <-stopped }()
		s.accept(7)
		test(s)
	})
}

func (s *stage) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case s.dialed <- far:
		return near, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// accept answers the next handshake with a session, or with zero for its expiry.
func (s *stage) accept(id int64) (hello wire.ConnectRequest) {
	s.conn = <-s.dialed
	s.read(&hello)
	s.write(&wire.ConnectResponse{SessionID: id, TimeoutMs: int32(timeout.Milliseconds()), Password: []byte("0123456789abcdef")})
	if id != 0 {
		s.link = <-s.links
	}
	return hello
}

func (s *stage) read(r wire.Record) {
	frame, err := wire.ReadFrame(s.conn, wire.MaxFrame)
	require.NoError(s, err)
	require.NoError(s, wire.Decode(frame, r))
}

func (s *stage) write(r wire.Record) {
	_, err := s.conn.Write(wire.Append(nil, r))
	require.NoError(s, err)
}

// answer grants the next request, and returns it.
func (s *stage) answer(zxid int64) (req wire.Request) {
	s.read(&req)
	reply := wire.Response{Header: wire.Header{Xid: req.Xid, Zxid: zxid}, Op: req.Op}
	for _, step := range req.Ops {
		reply.Results = append(reply.Results, wire.Response{Op: step.Op})
	}
	s.write(&reply)
	synctest.Wait()
	return req
}

func deleting(path string) *Call { return NewCall(&wire.Request{Op: wire.OpDelete, Path: path}) }

func outcome(call *Call) error {
	<-call.Done()
	return call.Err
}

func TestQueueKeepsOrderAndDropsWhatIsWithdrawnOrRefused(t *testing.T) {
	play(t, func(s *stage) {
		first, withdrawn, refused, last := deleting("/first"), deleting("/withdrawn"), deleting("/refused"), deleting("/last")
		s.link.Send(first)
		synctest.Wait() // The writer is now stuck on the pipe.
		refused.Gate = func() error { return assert.AnError }
		s.link.Send(withdrawn, refused, last)
		assert.False(s, first.Withdraw())
		assert.True(s, withdrawn.Withdraw())

		assert.Equal(s, "/first", s.answer(1).Path)
		assert.Equal(s, "/last", s.answer(2).Path)
		assert.NoError(s, outcome(first))
		assert.ErrorIs(s, outcome(withdrawn), ErrNotSent)
		assert.ErrorIs(s, outcome(refused), assert.AnError)
		assert.NoError(s, outcome(last))
	})
}

func TestCutTellsSentFromUnsentAndCarriesNothingOver(t *testing.T) {
	play(t, func(s *stage) {
		old, sent, unsent := s.link, deleting("/sent"), deleting("/unsent")
		old.Send(deleting("/answered"))
		s.answer(42)
		old.Send(sent)
		synctest.Wait()
		old.Send(unsent)
		require.NoError(s, s.conn.Close())
		assert.ErrorIs(s, outcome(sent), ErrReplyLost)
		assert.ErrorIs(s, outcome(unsent), ErrNotSent)
		assert.False(s, old.Send(deleting("/late")))

		hello := s.accept(7)
		assert.EqualValues(s, 7, hello.SessionID)
		assert.EqualValues(s, 42, hello.LastZxid)
		assert.Equal(s, "0123456789abcdef", string(hello.Password))
		assert.Equal(s, wire.OpPing, s.answer(42).Op)
	})
}

func TestExpiredSessionNeverOpensAnother(t *testing.T) {
	play(t, func(s *stage) {
		require.NoError(s, s.conn.Close())
		s.accept(0)
		assert.ErrorIs(s, <-s.ended, ErrExpired)
		select {
		case <-s.dialed:
			s.Error("the driver dialled again")
		case <-time.After(time.Hour):
		}
	})
}

func TestExpiryInsideAMultiEndsTheSession(t *testing.T) {
	play(t, func(s *stage) {
		s.link.Send(NewBarrier())
		var req wire.Request
		s.read(&req)
		s.write(&wire.Response{Header: wire.Header{Xid: req.Xid}, Op: wire.OpMulti, Results: []wire.Response{
			{Op: wire.OpError, Header: wire.Header{Err: wire.SessionExpired}},
		}})
		assert.ErrorIs(s, <-s.ended, ErrExpired)
		assert.False(s, s.session.runs())
	})
}

// A server that is cut off from its quorum answers pings, and commits nothing.
func TestPingsAloneDoNotRenewTheLease(t *testing.T) {
	play(t, func(s *stage) {
		start := time.Now()
		assert.False(s, s.session.runs())
		s.link.Send(NewBarrier())
		s.answer(1)
		for time.Since(start) < 2*timeout {
			assert.Equal(s, time.Since(start) < timeout*3/4, s.session.runs(), "after %v", time.Since(start))
			require.Equal(s, wire.OpPing, s.answer(1).Op)
		}
		s.link.Send(NewBarrier())
		for s.answer(2).Op == wire.OpPing {
			assert.False(s, s.session.runs())
		}
		assert.True(s, s.session.runs(), "a commit confirms the pings before it")
	})
}

func TestCommitCountsFromTheBeatBeforeIt(t *testing.T) {
	play(t, func(s *stage) {
		s.session.Claim()
		var beats []time.Time
		for len(beats) < 4 {
			if s.answer(1).Op == wire.OpMulti {
				beats = append(beats, time.Now())
			}
		}
		time.Sleep(time.Until(beats[2].Add(timeout*3/4)) - 1)
		assert.True(s, s.session.runs())
		time.Sleep(time.Nanosecond)
		assert.False(s, s.session.runs())
	})
}

func TestEndClosesTheSessionOnTheServer(t *testing.T) {
	play(t, func(s *stage) {
		s.session.End(assert.AnError)
		assert.Equal(s, wire.OpClose, s.answer(1).Op)
		assert.ErrorIs(s, <-s.ended, assert.AnError)
	})
}
