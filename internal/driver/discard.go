package driver

import "github.com/docent-go/docent/internal/wire"

// maxJoined keeps the reply to joined discards within the least limit that a user may set.
const maxJoined = 64

// NewDiscard returns an unconditional delete that may share one transaction with
// the discards queued beside it, which costs a server little more than one
// request. If the server refuses any of them, all end in ErrNotSent: repeat them
// as plain calls. A discard takes no Gate, and cannot be withdrawn.
func NewDiscard(path string) *Call {
	call := NewCall(new(deleteOf(path)))
	call.discards = path
	return call
}

func deleteOf(path string) wire.Request {
	return wire.Request{Op: wire.OpDelete, Path: path, Version: wire.AnyVersion}
}

// next takes the front of the queue. Discards in a row become one call.
func (l *Link) next() *Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The half leaves room for what a transaction adds to each step.
	count, room := 0, l.session.cfg.MaxRequest/2
	for _, call := range l.queue[:min(len(l.queue), maxJoined)] {
		if room -= call.Size(); call.discards == "" || room < 0 {
			break
		}
		count++
	}
	if count < 2 {
		return shift(&l.queue)
	}
	parts := make([]*Call, count)
	for i := range parts {
		parts[i] = shift(&l.queue)
	}
	return join(parts)
}

func join(parts []*Call) *Call {
	steps := make([]wire.Request, len(parts))
	for i, part := range parts {
		steps[i] = deleteOf(part.discards)
	}
	joint := NewCall(&wire.Request{Op: wire.OpMulti, Ops: steps})
	joint.queuedAt = parts[0].queuedAt
	joint.Then = func(joint *Call) {
		err := joint.Err
		if code, _ := joint.Code(); err == nil && code != wire.OK {
			err = ErrNotSent
		}
		for _, part := range parts {
			part.finish(err)
		}
	}
	return joint
}
