package framework

import (
	"runtime"
	"slices"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/wire"
)

// This file turns the registry into requests. Its lock is held from here until
// they are queued.

// watchBatchBytes bounds one setWatches, as the Java client does.
const watchBatchBytes = 128 << 10

func (r *registry) suspend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwanted = table[string, watchKinds]{} // A server's watches end with the connection.
	if !r.suspended {
		r.suspended, r.zxid = true, r.session.driver.LastZxid()
		r.tell(WatchesSuspended)
	}
}

// restore sets every watch again, ahead of all other requests on link.
func (r *registry) restore(link *driver.Link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.suspended {
		return
	}
	r.unwanted = table[string, watchKinds]{}
	all := wire.Watches{Zxid: r.zxid}
	for path, first := range r.byPath.m {
		include(&all, path, first.wanted())
	}
	calls := r.setWatches(all)
	if len(calls) == 0 {
		r.resume()
		return
	}
	calls[len(calls)-1].Then = func(last *driver.Call) {
		if last.Err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.resume()
		}
	}
	link.Send(calls...)
}

func (r *registry) resume() {
	r.suspended = false
	r.tell(WatchesResumed)
}

func include(watches *wire.Watches, path string, kinds watchKinds) {
	for i, list := range [...]*[]string{&watches.Data, &watches.Exist, &watches.Child, &watches.Recursive} {
		if kinds&(1<<i) != 0 {
			*list = append(*list, path)
		}
	}
}

// setWatches returns the requests for watches. Before 3.9 a server keeps one
// mode for each path, and this is the order in which all of them survive.
func (r *registry) setWatches(watches wire.Watches) []*driver.Call {
	var calls []*driver.Call
	limit := min(watchBatchBytes, r.session.core.maxRequest/2)
	batch, size := wire.Watches{Zxid: watches.Zxid}, 0
	flush := func() {
		if size > 0 {
			calls = append(calls, driver.NewCall(&wire.Request{Op: wire.OpSetWatches, Watches: &batch}))
			batch, size = wire.Watches{Zxid: watches.Zxid}, 0
		}
	}
	add := func(list *[]string, paths []string) {
		for i, path := range paths {
			if size+len(path) > limit {
				flush()
			}
			*list, size = paths[i-len(*list):i+1], size+4+len(path)
		}
	}
	add(&batch.Data, watches.Data)
	add(&batch.Exist, watches.Exist)
	for _, path := range watches.Recursive {
		flush()
		calls = append(calls, driver.NewCall(&wire.Request{Op: wire.OpAddWatch, Path: path, Mode: wire.AddRecursive}))
	}
	add(&batch.Child, watches.Child)
	flush()
	return calls
}

// arm sets watches, and registers them while the server is at work. The events
// that setting them fires wait for the lock, and so find them.
func (r *registry) arm(link *driver.Link, w *Watcher, watches wire.Watches) (calls []*driver.Call, queued bool) {
	defer r.report()
	var checks []*driver.Call
	uncovered := func(paths []string, kind watchKinds) []string {
		if len(r.recursive.m) == 0 {
			return paths
		}
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			covered := r.recursive.m[path] > 0
			if covered {
				checks = append(checks, r.catchUp(path, kind, watches.Zxid))
			}
			return covered
		})
	}
	sent := watches
	sent.Data, sent.Exist = uncovered(watches.Data, watchData), uncovered(watches.Exist, watchExist)
	calls, queued = sendAll(link, append(r.setWatches(sent), checks...)...)
	runtime.Gosched() // With one processor, the link would not write until the end.
	for i, paths := range [...][]string{watches.Data, watches.Exist, watches.Child} {
		for _, path := range paths {
			r.add(w, path, 1<<i)
		}
	}
	return calls, queued
}

// catchUp stands in for setWatches on a path that a recursive watch covers. It
// fires the event that the server would have.
func (r *registry) catchUp(path string, kind watchKinds, zxid int64) *driver.Call {
	call := driver.NewCall(&wire.Request{Op: wire.OpExists, Path: path})
	call.Then = func(call *driver.Call) {
		event := wire.Event{Path: path}
		switch code := call.Response.Err; {
		case call.Err != nil:
			return
		case kind == watchExist && code == wire.OK:
			event.Type = wire.NodeCreated
		case kind == watchData && code == wire.NoNode:
			event.Type = wire.NodeDeleted
		case kind == watchData && call.Response.Stat.Mzxid > zxid:
			event.Type = wire.NodeDataChanged
		default:
			return
		}
		r.dispatch(event)
	}
	return call
}

func (r *registry) addRecursive(link *driver.Link, w *Watcher, path string) (calls []*driver.Call, queued bool) {
	defer r.report()
	r.add(w, path, watchRecursive)
	kinds := r.byPath.m[path].wanted() & (watchRecursive | watchChild)
	if r.asked.m[path] > 0 {
		// A listing in flight may be about to leave a child watch.
		kinds |= watchChild
		r.drop(path, watchChild)
	}
	watches := wire.Watches{Zxid: r.session.driver.LastZxid()}
	include(&watches, path, kinds)
	return sendAll(link, r.setWatches(watches)...)
}

// removals returns the requests that take one batch of unwanted watches off
// the server. Only "remove all kinds" works on every version, so the kinds
// that are still wanted are set again right behind it. Any reply in between
// would vouch for a time when they were not set.
func (r *registry) removals() []*driver.Call {
	var calls []*driver.Call
	for path, kinds := range r.unwanted.m {
		if len(calls) >= sweepBatch {
			break
		}
		if r.asked.m[path] > 0 {
			continue
		}
		r.unwanted.delete(path)
		if wanted := r.byPath.m[path].wanted(); kinds&^wanted != 0 && wanted&watchRecursive == 0 {
			calls = append(calls, driver.NewCall(&wire.Request{Op: wire.OpRemoveWatches, Path: path, Mode: wire.RemoveAny}))
			kept := wire.Watches{Zxid: r.session.driver.LastZxid()}
			include(&kept, path, wanted)
			calls = append(calls, r.setWatches(kept)...)
		}
	}
	return calls
}
