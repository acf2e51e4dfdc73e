package driver

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

// The ways in which a call gets no answer.
var (
	ErrNotSent   = errors.New("the request was not sent")
	ErrReplyLost = errors.New("the reply was lost")
)

const (
	queued int32 = iota
	sent
	withdrawn
)

// A Call is one request and, once Done, its outcome.
type Call struct {
	// Gate, if set, can refuse the request just before it is written.
	Gate func() error
	// Then, if set, sees the outcome before any later reply or event is
	// handled. It must not block.
	Then func(*Call)

	Response  wire.Response // its Results may be given room beforehand
	ReplySize int
	// Err is ErrNotSent, ErrReplyLost, a *wire.TooLargeError or Gate's error.
	// What the server said is in Response.
	Err error

	frame    *[]byte // until it is written
	size     int
	steps    int
	discards string // the path, if it is a discard
	xid      int32
	queuedAt time.Time
	state    atomic.Int32
	done     chan struct{}
}

// NewCall encodes req, which the caller may then change.
func NewCall(req *wire.Request) *Call {
	frame := frames.Get().(*[]byte)
	*frame = wire.Append(slices.Grow((*frame)[:0], req.SizeHint()), req)
	return &Call{
		Response: wire.Response{Op: req.Op},
		frame:    frame,
		size:     len(*frame) - 4,
		steps:    len(req.Ops),
		done:     make(chan struct{}),
	}
}

// NewBarrier returns a write that changes nothing. Once it has committed, the
// session was alive, and each of its earlier writes is applied or never will be.
func NewBarrier() *Call {
	return NewCall(&wire.Request{Op: wire.OpMulti, Ops: []wire.Request{
		{Op: wire.OpCheck, Path: "/", Version: wire.AnyVersion},
	}})
}

// Size is the request's length as the server counts it.
func (c *Call) Size() int { return c.size }

// Done is closed when the outcome is known.
func (c *Call) Done() <-chan struct{} { return c.done }

// Withdraw reports whether the request is now certain never to be sent.
func (c *Call) Withdraw() bool {
	return c.state.CompareAndSwap(queued, withdrawn) || c.state.Load() == withdrawn
}

// Code is the server's verdict. For a failed multi, whose header says OK, it
// is the verdict on the step at fault, and step is that step's index.
func (c *Call) Code() (code wire.Code, step int) {
	if c.Response.Op == wire.OpMulti {
		for i := range c.Response.Results {
			if code := c.Response.Results[i].Err; code != wire.OK {
				return code, i
			}
		}
	}
	return c.Response.Err, 0
}

// Committed reports whether a write went through the quorum in a live session.
// The leader checks the session before it looks at the tree, and commits
// refusals too.
func (c *Call) Committed() bool {
	if c.Err != nil || !c.Response.Op.IsWrite() {
		return false
	}
	switch code, _ := c.Code(); code {
	case wire.OK, wire.NoNode, wire.NodeExists, wire.BadVersion, wire.NotEmpty:
		return true
	case wire.NoAuth:
		// A follower can refuse a write by itself, but not a step of a multi.
		return c.Response.Err == wire.OK
	default:
		return false
	}
}

func (c *Call) finish(err error) {
	c.Err = err
	c.frame = nil
	if c.Then != nil {
		c.Then(c)
	}
	close(c.done)
}
