package driver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// ioBuffer is how much is read or written at a time.
const ioBuffer = 64 << 10

// A Link is one connection of a session. Requests reach the server, and are
// answered, in the order of Send.
type Link struct {
	session *Session
	server  endpoint
	socket  net.Conn // under any TLS, whose own Close can block
	stream  net.Conn
	welcome wire.ConnectResponse
	touches touches

	ctx     context.Context
	drop    context.CancelCauseFunc
	workers sync.WaitGroup
	wake    chan struct{}

	mu      sync.Mutex
	dead    bool
	queue   []*Call
	pending []*Call
	auths   []*Call // a server answers these out of turn
}

func newLink(s *Session) *Link {
	l := &Link{session: s, wake: make(chan struct{}, 1)}
	l.ctx, l.drop = context.WithCancelCause(context.Background())
	return l
}

// ReadOnly reports whether the server is without a quorum.
func (l *Link) ReadOnly() bool { return l.welcome.ReadOnly }

// Server is the name and port that the user gave.
func (l *Link) Server() string { return l.server.name }

// Peer is the address that was dialled.
func (l *Link) Peer() string { return l.server.addr }

// Send queues calls back to back. It reports false, and will never finish
// them, if the listener has already been told of the link's end.
func (l *Link) Send(calls ...*Call) bool {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dead {
		return false
	}
	for _, call := range calls {
		call.queuedAt = now
	}
	l.queue = append(l.queue, calls...)
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return true
}

func (l *Link) start() {
	l.workers.Go(func() { l.drop(l.write()) })
	l.workers.Go(func() { l.drop(l.read()) })
	l.workers.Go(func() {
		<-l.ctx.Done()
		_ = l.socket.Close()
	})
}

func (l *Link) write() error {
	var buf []byte
	for {
		select {
		case <-l.wake:
		case <-l.ctx.Done():
			return nil
		}
		for buf = l.fill(buf[:0]); len(buf) > 0; buf = l.fill(buf[:0]) {
			if _, err := l.stream.Write(buf); err != nil {
				return err
			}
		}
	}
}

// fill moves queued requests into buf, from where they count as sent.
func (l *Link) fill(buf []byte) []byte {
	for len(buf) < ioBuffer && l.ctx.Err() == nil {
		call := l.next()
		if call == nil {
			break
		}
		if call.Gate != nil {
			if err := call.Gate(); err != nil {
				call.Withdraw()
				call.finish(err)
				continue
			}
		}
		if !call.state.CompareAndSwap(queued, sent) {
			call.finish(ErrNotSent)
			continue
		}
		awaiting := &l.pending
		switch call.Response.Op {
		case wire.OpAuth:
			call.xid, awaiting = wire.XidAuth, &l.auths
		case wire.OpPing:
			call.xid = wire.XidPing
		default:
			call.xid = l.session.nextXid()
		}
		wire.SetXid(*call.frame, call.xid)
		buf = append(buf, *call.frame...)
		frames.Put(call.frame)
		call.frame = nil
		l.mu.Lock()
		*awaiting = append(*awaiting, call)
		l.mu.Unlock()
	}
	return buf
}

func (l *Link) pop(calls *[]*Call) *Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return shift(calls)
}

func shift(calls *[]*Call) *Call {
	if len(*calls) == 0 {
		return nil
	}
	call := (*calls)[0]
	(*calls)[0] = nil
	if len(*calls) == 1 {
		*calls = (*calls)[:0] // keeps the room for the next one
	} else {
		*calls = (*calls)[1:]
	}
	return call
}

// listening notes each sign of life, so that a long reply is not a silence.
type listening struct{ link *Link }

func (r listening) Read(p []byte) (int, error) {
	n, err := r.link.stream.Read(p)
	if n > 0 {
		r.link.session.heard()
	}
	return n, err
}

func (l *Link) read() error {
	in := bufio.NewReaderSize(listening{l}, ioBuffer)
	for {
		if err := l.readFrame(in); err != nil {
			return err
		}
	}
}

// frames are lent for one request or reply at a time. A large value may keep
// the memory that it was read into.
var frames = sync.Pool{New: func() any { return new([]byte) }}

func (l *Link) readFrame(in *bufio.Reader) error {
	size, err := wire.ReadLength(in, l.session.cfg.MaxReply)
	skipped := 0
	tooLarge, _ := errors.AsType[*wire.TooLargeError](err)
	if tooLarge != nil {
		// Only the header is kept, so that one call fails and the connection lives.
		size, skipped = wire.HeaderSize, tooLarge.Size-wire.HeaderSize
	} else if err != nil {
		return err
	}
	frame := frames.Get().(*[]byte)
	defer frames.Put(frame)
	if cap(*frame) < size {
		*frame = make([]byte, size)
	}
	*frame = (*frame)[:size]
	if err := wire.ReadBody(in, *frame); err != nil {
		return err
	}
	if _, err := in.Discard(skipped); err != nil {
		return err
	}
	return l.receive(frame, tooLarge)
}

func (l *Link) receive(frame *[]byte, tooLarge *wire.TooLargeError) error {
	var header wire.Header
	if err := wire.Decode(*frame, &header); err != nil {
		return err
	}
	awaiting := &l.pending
	switch header.Xid {
	case wire.XidEvent:
		var event wire.Event
		if err := wire.Decode(*frame, &event); err != nil {
			return err
		}
		l.session.listener.Notified(event)
		return nil
	case wire.XidAuth:
		awaiting = &l.auths
	}

	call := l.pop(awaiting)
	if call == nil {
		return fmt.Errorf("%w: a reply that nobody asked for", wire.ErrMalformed)
	}
	if call.xid != header.Xid {
		return l.abort(call, ErrReplyLost, fmt.Errorf("%w: a reply out of turn", wire.ErrMalformed))
	}
	if header.Zxid > l.session.lastZxid.Load() {
		l.session.lastZxid.Store(header.Zxid)
	}
	if tooLarge != nil {
		call.ReplySize = tooLarge.Size
		call.finish(tooLarge)
		return nil
	}
	return l.answer(call, frame)
}

func (l *Link) answer(call *Call, frame *[]byte) error {
	call.ReplySize = len(*frame)
	call.Response.Results = slices.Grow(call.Response.Results, call.steps)
	err := wire.Consume(frame, &call.Response)
	if err == nil && call.Response.Err == wire.OK && len(call.Response.Results) != call.steps {
		err = fmt.Errorf("%w: results do not match the steps", wire.ErrMalformed)
	}
	if err != nil {
		return l.abort(call, ErrReplyLost, err)
	}
	switch code, _ := call.Code(); code {
	case wire.SessionExpired, wire.UnknownSession:
		l.session.End(ErrExpired)
		return l.abort(call, ErrNotSent, ErrExpired)
	case wire.SessionMoved, wire.ConnectionLoss, wire.OperationTimeout:
		return l.abort(call, ErrReplyLost, fmt.Errorf("the server gave up the connection with code %d", code))
	}
	if call.Committed() {
		l.confirm(call.queuedAt)
	}
	call.finish(nil)
	return nil
}

// abort ends the link over one call.
func (l *Link) abort(call *Call, outcome, cause error) error {
	l.drop(cause)
	call.finish(outcome)
	return cause
}

// failUnanswered finishes every call that is left, once the workers have stopped.
func (l *Link) failUnanswered() {
	l.mu.Lock()
	l.dead = true
	lost, unsent := slices.Concat(l.pending, l.auths), l.queue
	l.pending, l.auths, l.queue = nil, nil, nil
	l.mu.Unlock()
	for _, call := range lost {
		call.finish(ErrReplyLost)
	}
	for _, call := range unsent {
		call.Withdraw()
		call.finish(ErrNotSent)
	}
}
