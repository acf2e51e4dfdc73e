package framework

import (
	"context"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/wire"
)

type watchKinds uint8

const (
	watchData watchKinds = 1 << iota
	watchExist
	watchChild
	watchRecursive
)

// firedBy returns the one-shot watches that an event uses up.
func firedBy(event wire.EventType) watchKinds {
	switch event {
	case wire.NodeCreated, wire.NodeDataChanged:
		return watchData | watchExist
	case wire.NodeDeleted:
		return watchData | watchExist | watchChild
	case wire.NodeChildrenChanged:
		return watchChild
	default:
		return 0
	}
}

// unwatchDelay lets a dropped watch fire by itself, as most do, before it costs a request.
const unwatchDelay = 100 * time.Millisecond

// registry is a session's one record of its watches. A server keeps a single
// watch for each path and kind, however many Watchers want it.
type registry struct {
	session *session

	mu sync.Mutex
	watchTable
	asked     counts                    // reads in flight that will leave a watch
	unwanted  table[string, watchKinds] // on the server, but dropped by a Watcher
	followers table[*Watcher, struct{}]
	sweep     *time.Timer // set while a sweep is due or under way
	reported  int         // the size that the metric has

	// While suspended, zxid is the last change for which every watch has had
	// its events. A later one, from a connection that failed while the watches
	// were being restored, would hide changes.
	suspended bool
	zxid      int64
}

// unlock releases the lock after a change to the watches.
func (r *registry) unlock() {
	r.report()
	r.mu.Unlock()
}

func (r *registry) report() {
	size := len(r.byPath.m)
	if r.session.ctx.Err() != nil {
		size = 0
	}
	if size != r.reported {
		r.session.core.telemetry.Watches.Add(r.session.ctx, int64(size-r.reported))
		r.reported = size
	}
}

func (r *registry) add(w *Watcher, path string, kinds watchKinds) {
	if w.closed {
		r.drop(path, kinds)
	} else {
		r.put(w, path, kinds)
	}
}

// covers reports whether a recursive watch already gives a read its events.
// Before 3.9, a data watch on the same path would replace it.
func (r *registry) covers(req wire.Request) bool {
	return (req.Op == wire.OpGetData || req.Op == wire.OpExists) && r.recursive.m[req.Path] > 0
}

// answered registers the watch that a read has left, before any event can come for it.
func (r *registry) answered(w *Watcher, path string, call *driver.Call) {
	r.mu.Lock()
	defer r.unlock()
	r.asked.add(path, -1)
	kind := watchData
	switch op, code := call.Response.Op, call.Response.Err; {
	case unanswered(call):
		return
	case op == wire.OpExists && code == wire.NoNode:
		kind = watchExist
	case code != wire.OK:
		return
	case op == wire.OpGetChildren || op == wire.OpGetChildren2:
		kind = watchChild
	}
	if call.Err != nil {
		r.drop(path, kind) // The reply was too large to read.
		return
	}
	if w.once != nil {
		w.once.bind(w, r.session)
	}
	r.add(w, path, kind)
}

func (r *registry) dispatch(event wire.Event) {
	r.mu.Lock()
	defer r.unlock()
	path, kind, fired := event.Path, EventType(event.Type), firedBy(event.Type)
	r.take(path, func(entry *watch) watchKinds {
		if entry.kinds&fired != 0 {
			entry.watcher.deliver(kind, path)
		}
		return fired
	})
	if left := r.unwanted.m[path] &^ fired; left != 0 {
		r.unwanted.put(path, left)
	} else {
		r.unwanted.delete(path)
	}
	if len(r.recursive.m) == 0 || fired&watchData == 0 {
		return
	}
	for above := path; ; above, _ = Split(above) {
		if r.recursive.m[above] > 0 {
			for entry := r.byPath.m[above]; entry != nil; entry = entry.next {
				if entry.kinds&watchRecursive != 0 {
					entry.watcher.deliver(kind, path)
				}
			}
		}
		if above == "/" {
			return
		}
	}
}

func (r *registry) follow(w *Watcher) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, following := r.followers.m[w]; following || w.closed {
		return
	}
	r.followers.put(w, struct{}{})
	if r.suspended {
		w.deliver(WatchesSuspended, "")
	}
}

func (r *registry) announce(kind EventType) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tell(kind)
}

func (r *registry) tell(kind EventType) {
	for w := range r.followers.m {
		w.deliver(kind, "")
	}
}

func (r *registry) forget(w *Watcher, path string) {
	r.mu.Lock()
	defer r.unlock()
	r.release(w, path)
}

// close lets go of the lock between batches, since the connection's reader needs it.
func (r *registry) close(w *Watcher) {
	for more := true; more; {
		r.mu.Lock()
		w.closed = true
		r.followers.delete(w)
		for range min(len(w.watches), sweepBatch) {
			r.release(w, w.watches[len(w.watches)-1].path)
		}
		if more = len(w.watches) > 0; !more {
			w.watches = nil
		}
		r.unlock()
	}
}

func (r *registry) release(w *Watcher, path string) {
	r.take(path, func(entry *watch) watchKinds {
		if entry.watcher != w {
			return 0
		}
		r.drop(path, entry.kinds)
		return entry.kinds
	})
}

// drop has a watch removed from the server soon, unless it is wanted by then.
func (r *registry) drop(path string, kinds watchKinds) {
	if r.session.ctx.Err() == nil {
		r.unwanted.put(path, r.unwanted.m[path]|kinds)
		r.schedule()
	}
}

func (r *registry) schedule() {
	if r.sweep == nil && len(r.unwanted.m) > 0 && r.session.ctx.Err() == nil {
		r.sweep = time.AfterFunc(unwatchDelay, func() { r.session.spawn(r.removeUnwanted) })
	}
}

func (r *registry) removeUnwanted(ctx context.Context) {
	for {
		calls, err := r.session.root.insist(ctx, func(link *driver.Link) ([]*driver.Call, bool) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return sendAll(link, r.removals()...)
		})
		if err != nil || len(calls) < sweepBatch {
			break
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweep = nil
	r.schedule()
}

func (r *registry) clear() {
	r.mu.Lock()
	defer r.unlock()
	if r.sweep != nil {
		r.sweep.Stop()
	}
}
