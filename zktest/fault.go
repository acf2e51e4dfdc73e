package zktest

import (
	"context"
	"errors"

	"github.com/docent-go/docent/internal/testserver/proxy"
)

// A Fault is armed on a link, and strikes once.
//
// The methods that arm one take predicates, such as Frame.Creates, and wait for
// a frame that meets them all. With none, they wait for any frame that is not
// upkeep. A predicate must not block. One frame sets off one fault, the oldest
// that it matches.
type Fault struct {
	link  *Link
	fault *proxy.Fault
}

// LoseNextReply lets the next matching request through, and cuts the connection
// when the server has answered it, in place of the reply.
func (l *Link) LoseNextReply(match ...func(Frame) bool) *Fault {
	return l.arm(proxy.LoseReply, true, match)
}

// CutBefore cuts the connection in place of the next matching request, which
// the server never sees.
func (l *Link) CutBefore(match ...func(Frame) bool) *Fault {
	return l.arm(proxy.CutBefore, true, match)
}

// Hold keeps the next matching request, and those behind it on its connection,
// from the server until Release.
func (l *Link) Hold(match ...func(Frame) bool) *Fault {
	return l.arm(proxy.Hold, true, match)
}

// HoldIncoming keeps the next matching reply or notification, and those behind
// it on its connection, from the client until Release.
func (l *Link) HoldIncoming(match ...func(Frame) bool) *Fault {
	return l.arm(proxy.Hold, false, match)
}

func (l *Link) arm(action proxy.Action, onRequest bool, match []func(Frame) bool) *Fault {
	fault := l.proxy.Arm(action, func(f proxy.Frame) bool {
		return (f.Kind == proxy.Request) == onRequest && newFrame(f).matches(match)
	})
	l.onClose(fault.Release)
	return &Fault{l, fault}
}

func (l *Link) onClose(lift func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.undo = append(l.undo, lift)
}

// Struck is closed once the connection has been cut, or the frame is being held.
func (f *Fault) Struck() <-chan struct{} { return f.fault.Struck() }

// Wait waits until the fault has struck, and fails the test after two minutes.
func (f *Fault) Wait() {
	f.link.server.try("wait for a fault to strike", func(ctx context.Context) error {
		select {
		case <-f.Struck():
			return nil
		case <-ctx.Done():
			return errors.New("no frame matched")
		}
	})
}

// Release lets a held frame go on, and disarms a fault that has met no frame.
func (f *Fault) Release() { f.fault.Release() }

// An Action is what a hook wants done with a frame.
type Action int

// The actions.
const (
	// Pass sends the frame on.
	Pass = Action(proxy.Pass)
	// LoseReply sends a request on, and cuts the connection in place of its
	// reply. For any other frame it is Drop.
	LoseReply = Action(proxy.LoseReply)
	// Drop cuts the connection in place of the frame.
	Drop = Action(proxy.CutBefore)
)

// OnFrame calls hook before each frame passes, upkeep included, until remove is
// called. The frame and those behind it wait for the hook, which may use the
// link and the server. The two directions call it concurrently.
func (l *Link) OnFrame(hook func(Frame) Action) (remove func()) {
	remove = l.proxy.Hook(func(f proxy.Frame) proxy.Action { return proxy.Action(hook(newFrame(f))) })
	l.onClose(remove)
	return remove
}
