package framework

import (
	"context"
	"strconv"
	"sync"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/errutil"
	"github.com/docent-go/docent/internal/wire"
)

// EventType says what a watch saw.
type EventType int

// The first four are changes to a node.
const (
	NodeCreated EventType = iota + 1
	NodeDeleted
	DataChanged
	ChildrenChanged
	// WatchEnded means that a one-shot watch will never fire: its session or its context ended.
	WatchEnded
	// WatchesSuspended means that the connection is gone; see [Watcher.Follow].
	WatchesSuspended
	// WatchesResumed follows the events that one-shot watches missed meanwhile.
	// What a recursive watch missed is not replayed.
	WatchesResumed
	// AccessChanged means that the client has new credentials, and may be able to read more.
	AccessChanged
)

var eventNames = [...]string{
	"node created", "node deleted", "data changed", "children changed",
	"watch ended", "watches suspended", "watches resumed", "access changed",
}

func (t EventType) String() string {
	if t < 1 || int(t) > len(eventNames) {
		return "EventType(" + strconv.Itoa(int(t)) + ")"
	}
	return eventNames[t-1]
}

// Event is a reason to read again. It carries no value, and now and then
// nothing will have changed.
type Event struct {
	Type EventType
	Path string
	Err  error // why the watch ended
}

// A Watcher owns any number of watches in one session, and queues their events
// in the server's order. Its watches survive a reconnection. It is the tool for
// recipes; for a value that stays current, use package cache.
type Watcher struct {
	view    view
	session *session // nil until a client's one-shot watch is set
	once    *oneShot
	ready   chan struct{}

	// Guarded by the registry's lock.
	watches []*watch
	closed  bool

	mu     sync.Mutex
	events []Event
}

// NewWatcher returns a Watcher without watches. Close it when done.
func (s *Session) NewWatcher() *Watcher {
	return &Watcher{view: s.view, session: s.pinned, ready: make(chan struct{}, 1)}
}

// Get reads a node and watches for its change or deletion. A missing node
// gives [ErrNoNode] and leaves no watch.
func (w *Watcher) Get(ctx context.Context, path string) ([]byte, Stat, error) {
	r, err := w.view.one(ctx, GetOp(path).Watch(w))
	return r.Data, r.Stat, err
}

// Exists looks for a node and watches for its creation, change or deletion.
func (w *Watcher) Exists(ctx context.Context, path string) (bool, Stat, error) {
	r, err := w.view.one(ctx, ExistsOp(path).Watch(w))
	return err == nil, r.Stat, errutil.Except(err, ErrNoNode)
}

// Children lists a node and watches for its deletion or a change to the list.
// A missing node gives [ErrNoNode] and leaves no watch.
func (w *Watcher) Children(ctx context.Context, path string) ([]string, Stat, error) {
	r, err := w.view.one(ctx, listOp(path).Watch(w))
	return r.Children, r.Stat, err
}

// Watches names nodes to watch, by what is known of them.
type Watches struct {
	Data     []string // as after Get
	Children []string // as after Children
	Missing  []string // as after Exists found nothing
}

// Arm sets many watches at once, on nodes that were read without. zxid is the
// oldest [Result.Zxid] of those reads. By the time Arm returns, events are
// queued for whatever has changed since.
func (w *Watcher) Arm(ctx context.Context, zxid int64, watches Watches) error {
	lists := [...][]string{watches.Data, watches.Missing, watches.Children}
	for i, paths := range lists {
		lists[i] = make([]string, len(paths))
		for j, path := range paths {
			var err error
			if lists[i][j], err = w.view.resolve(path); err != nil {
				return &Error{Op: "setWatches", Path: path, Err: err}
			}
		}
	}
	return w.set(ctx, "setWatches", "", func(link *driver.Link) ([]*driver.Call, bool) {
		return w.session.watches.arm(link, w, wire.Watches{Zxid: zxid, Data: lists[0], Exist: lists[1], Child: lists[2]})
	})
}

// Recursive watches path and all below it for creations, changes and
// deletions, until Forget or Close. The node need not exist. Changes during a
// lost connection are not reported, so this also starts [Watcher.Follow].
func (w *Watcher) Recursive(ctx context.Context, path string) error {
	absolute, err := w.view.resolve(path)
	if err != nil {
		return &Error{Op: "addWatch", Path: path, Err: err}
	}
	w.Follow()
	return w.set(ctx, "addWatch", path, func(link *driver.Link) ([]*driver.Call, bool) {
		return w.session.watches.addRecursive(link, w, absolute)
	})
}

// set has send queue calls and register their watches, in one step.
func (w *Watcher) set(ctx context.Context, name, path string, send func(*driver.Link) ([]*driver.Call, bool)) error {
	return w.view.traced(ctx, name, path, 1, func(ctx context.Context) error {
		calls, err := w.view.insist(ctx, func(link *driver.Link) ([]*driver.Call, bool) {
			w.session.watches.mu.Lock()
			defer w.session.watches.mu.Unlock()
			return send(link)
		})
		for _, call := range calls {
			if err == nil && call.Response.Op != wire.OpExists {
				err = codeError(call.Response.Err)
			}
		}
		return err
	})
}

// Follow adds [WatchesSuspended], [WatchesResumed] and [AccessChanged] to the
// events. If the watches are suspended now, that is the first.
func (w *Watcher) Follow() { w.session.watches.follow(w) }

// Forget drops the watches on path.
func (w *Watcher) Forget(path string) { w.session.watches.forget(w, w.view.absolute(path)) }

// Close drops all watches. The client removes them from the server in the background.
func (w *Watcher) Close() { w.session.watches.close(w) }

// Ready receives a value when there may be events to [Watcher.Drain]. It does
// not tell of the session's end; [Session.Done] does.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

// Drain takes the queued events without waiting.
func (w *Watcher) Drain() []Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	events := w.events
	w.events = nil
	return events
}

// Next waits for events and takes them all. It fails when ctx or the session ends.
func (w *Watcher) Next(ctx context.Context) ([]Event, error) {
	for {
		if events := w.Drain(); len(events) > 0 {
			return events, nil
		}
		select {
		case <-w.ready:
		case <-w.session.ctx.Done():
			return nil, context.Cause(w.session.ctx)
		case <-ctx.Done():
			return nil, ContextError(ctx)
		}
	}
}

// deliver must not block: the connection's reader calls it.
func (w *Watcher) deliver(kind EventType, path string) {
	event := Event{Type: kind}
	if path != "" {
		event.Path = relative(w.view.prefix, path)
	}
	if w.once != nil {
		w.once.fire(event)
		return
	}
	w.mu.Lock()
	// A burst of writes to one node under a recursive watch is one reason to read.
	if last := len(w.events) - 1; last < 0 || w.events[last] != event {
		w.events = append(w.events, event)
	}
	w.mu.Unlock()
	select {
	case w.ready <- struct{}{}:
	default:
	}
}
