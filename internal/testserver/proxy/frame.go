package proxy

import (
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// OpConnect is the Op of the handshake, which has none on the wire.
const OpConnect wire.Op = -10

// Kind says which way a frame travels, and why.
type Kind int

// The kinds of frame.
const (
	Request Kind = iota + 1
	Reply
	Notification
)

// A Frame describes one message, without node data or credentials. A reply
// repeats the Op, Path, Watch and Steps of its request.
type Frame struct {
	Kind  Kind
	Conn  int // the link's connections count from 1
	Time  time.Time
	Size  int
	Xid   int32
	Op    wire.Op
	Path  string
	Watch bool
	Steps []Step         // of a multi or multiRead
	Err   wire.Code      // in a reply's header
	Event wire.EventType // of a notification
}

// A Step is one operation of a multi or multiRead.
type Step struct {
	Op   wire.Op
	Path string
}

// describeRequest reads what it can: the server is the judge of a malformed frame.
func describeRequest(body []byte) Frame {
	var req wire.Request
	_ = wire.Decode(body, &req)
	f := Frame{Kind: Request, Xid: req.Xid, Op: req.Op, Path: req.Path, Watch: req.Watch || req.Op == wire.OpAddWatch}
	for _, step := range req.Ops {
		f.Steps = append(f.Steps, Step{step.Op, step.Path})
	}
	return f
}

// describeIncoming describes a notification, or the header of a reply.
func describeIncoming(body []byte) Frame {
	var header wire.Header
	_ = wire.Decode(body, &header)
	if header.Xid != wire.XidEvent {
		return Frame{Kind: Reply, Xid: header.Xid, Err: header.Err}
	}
	var event wire.Event
	_ = wire.Decode(body, &event)
	return Frame{Kind: Notification, Xid: header.Xid, Path: event.Path, Event: event.Type}
}
