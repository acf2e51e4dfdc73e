package zktest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docent-go/docent/internal/testserver/proxy"
	"github.com/docent-go/docent/internal/wire"
)

// Kind says which way a frame travels, and why.
type Kind string

// The kinds of frame.
const (
	Request      Kind = "request"
	Reply        Kind = "reply"
	Notification Kind = "notification"
)

// A Frame describes one message on a link. It holds no node data and no
// credentials. A reply repeats the Op, Path, Watch and Steps of its request.
type Frame struct {
	Kind Kind
	// Op is ZooKeeper's name for a request: "connect", "ping", "auth", "sasl",
	// "close", "create", "create2", "createContainer", "createTTL", "delete",
	// "exists", "getData", "setData", "getChildren", "getChildren2", "getACL",
	// "setACL", "sync", "multi", "multiRead", "setWatches", "setWatches2",
	// "addWatch" or "removeWatches". For a notification it is the event:
	// "created", "deleted", "dataChanged" or "childrenChanged".
	Op string
	// Path is as the server sees it, with any namespace.
	Path string
	// Watch says whether the request asks for a watch on Path.
	Watch bool
	// Steps are the operations of a multi or multiRead, where Op may also be "check".
	Steps []Step
	// Code is the error in a reply's header, such as -101 for a missing node, or 0.
	Code int
	// Xid pairs a reply with its request.
	Xid int32
	// Conn numbers the link's connections, from 1.
	Conn int
	// Size is the frame's length in bytes.
	Size int
	// Time is when the frame passed.
	Time time.Time
}

// A Step is one operation of a multi or multiRead.
type Step struct{ Op, Path string }

const opConnect = "connect"

var eventNames = map[wire.EventType]string{
	wire.NodeCreated: "created", wire.NodeDeleted: "deleted",
	wire.NodeDataChanged: "dataChanged", wire.NodeChildrenChanged: "childrenChanged",
}

func newFrame(p proxy.Frame) Frame {
	f := Frame{
		Kind: Request, Op: p.Op.String(), Path: p.Path, Watch: p.Watch,
		Code: int(p.Err), Xid: p.Xid, Conn: p.Conn, Size: p.Size, Time: p.Time,
	}
	if p.Op == proxy.OpConnect {
		f.Op = opConnect
	}
	if p.Kind == proxy.Reply {
		f.Kind = Reply
	}
	if p.Kind == proxy.Notification {
		f.Kind, f.Op = Notification, eventNames[p.Event]
	}
	for _, step := range p.Steps {
		f.Steps = append(f.Steps, Step{step.Op.String(), step.Path})
	}
	return f
}

// String gives the frame in one line, such as "request getData /app watch".
func (f Frame) String() string {
	text := strings.TrimSpace(fmt.Sprintf("%s %s %s", f.Kind, f.Op, f.Path))
	if len(f.Steps) > 0 {
		text += fmt.Sprint(" ", f.Steps)
	}
	if f.Watch {
		text += " watch"
	}
	if f.Code != 0 {
		text += fmt.Sprint(" error ", f.Code)
	}
	return text
}

// Upkeep reports whether the frame only keeps the session going: a handshake,
// credentials, a ping, or a multi of checks alone, which is how a holder beats.
func (f Frame) Upkeep() bool {
	if f.Op == "multi" {
		return !slices.ContainsFunc(f.Steps, func(s Step) bool { return s.Op != "check" })
	}
	return slices.Contains([]string{opConnect, "auth", "sasl", "ping"}, f.Op)
}

// Creates reports whether the frame, or one of its steps, is any kind of create.
func (f Frame) Creates() bool { return Op("create", "create2", "createContainer", "createTTL")(f) }

// Deletes reports whether the frame, or one of its steps, is a delete.
func (f Frame) Deletes() bool { return Op("delete")(f) }

// Writes reports whether the frame, or one of its steps, would change a node.
func (f Frame) Writes() bool { return f.Creates() || Op("delete", "setData", "setACL")(f) }

// Lists reports whether the frame, or one of its steps, lists children.
func (f Frame) Lists() bool { return Op("getChildren", "getChildren2")(f) }

// Watches returns f.Watch, as a predicate.
func (f Frame) Watches() bool { return f.Watch }

// Op matches a frame that is, or has as a step, one of the named operations.
func Op(names ...string) func(Frame) bool {
	return anyStep(func(s Step) bool { return slices.Contains(names, s.Op) })
}

// Under matches a frame that names path or a node below it, itself or in a step.
func Under(path string) func(Frame) bool {
	below := strings.TrimSuffix(path, "/") + "/"
	return anyStep(func(s Step) bool { return strings.HasPrefix(s.Path+"/", below) && s.Path != "" })
}

func anyStep(match func(Step) bool) func(Frame) bool {
	return func(f Frame) bool { return match(Step{f.Op, f.Path}) || slices.ContainsFunc(f.Steps, match) }
}

// matches reports whether f meets all the predicates or, with none, is not upkeep.
func (f Frame) matches(all []func(Frame) bool) bool {
	if len(all) == 0 {
		return !f.Upkeep()
	}
	return !slices.ContainsFunc(all, func(match func(Frame) bool) bool { return !match(f) })
}

// Frames returns all that has passed in both directions since ResetFrames, in
// order, upkeep included.
func (l *Link) Frames() []Frame {
	var frames []Frame
	for _, f := range l.proxy.Frames() {
		frames = append(frames, newFrame(f))
	}
	return frames
}

// Requests returns the requests among Frames that meet all the predicates or,
// with none, that are not upkeep.
func (l *Link) Requests(match ...func(Frame) bool) []Frame {
	return slices.DeleteFunc(l.Frames(), func(f Frame) bool { return f.Kind != Request || !f.matches(match) })
}

// Notifications returns the notifications among Frames.
func (l *Link) Notifications() []Frame {
	return slices.DeleteFunc(l.Frames(), func(f Frame) bool { return f.Kind != Notification })
}

// RoundTrips counts the round trips in Frames, leaving out upkeep. Requests that
// were sent without waiting for each other's replies count as one. Unless they
// left the client in one write, set a Delay, so that no reply can overtake them.
func (l *Link) RoundTrips() int {
	type id struct {
		conn int
		xid  int32
	}
	trip := map[id]int{}
	started, finished := 0, 0
	for _, f := range l.Frames() {
		switch {
		case f.Upkeep():
		case f.Kind == Request:
			started = finished + 1
			trip[id{f.Conn, f.Xid}] = started
		case f.Kind == Reply:
			finished = max(finished, trip[id{f.Conn, f.Xid}])
		}
	}
	return started
}

// ResetFrames forgets the frames so far, and records from here.
func (l *Link) ResetFrames() { l.proxy.Record(true) }

// StopRecording forgets the frames so far, and keeps none until ResetFrames.
// The record grows without bound, which a test of memory use would see.
func (l *Link) StopRecording() { l.proxy.Record(false) }
