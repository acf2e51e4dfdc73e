package framework

import (
	"context"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/wire"
)

const (
	// folderIdle is how long a folder waits for its next user.
	folderIdle = time.Second
	// sweepBatch bounds the background requests in flight, so that a caller's
	// request never waits behind many.
	sweepBatch = 256
)

// folders removes the containers that a session made for its ephemeral nodes.
// A server sweeps only 10,000 a minute, which one lock for each order outruns.
// Each gets one try: if somebody else is using it, it is the server's to sweep.
type folders struct {
	session *session

	mu    sync.Mutex
	ours  table[string, *folder]
	idle  table[string, time.Time] // since when
	sweep *time.Timer              // set while a sweep is due or under way
}

type folder struct {
	path     string
	czxid    int64
	children int // that are our folders too
}

func (f *folders) made(path string, czxid int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ours.m[path] == nil {
		f.ours.put(path, &folder{path: path})
		f.adopt(path, 1)
	}
	f.ours.m[path].czxid = czxid
	f.idle.delete(path)
}

// adopt counts a folder into or out of its parent.
func (f *folders) adopt(path string, delta int) {
	above, _ := Split(path)
	if parent := f.ours.m[above]; parent != nil {
		parent.children = max(parent.children+delta, 0)
		f.idle.delete(above)
	}
}

// vacated notes that a node has been deleted.
func (f *folders) vacated(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forget(path, time.Now())
}

// vacatedBy notes the deletes of a write that was applied.
func (f *folders) vacatedBy(p *plan) {
	for _, s := range p.steps {
		if s.op.kind == wire.OpDelete && s.role == itself {
			f.vacated(s.path)
		}
	}
}

// forget drops a node, which may leave its parent idle.
func (f *folders) forget(path string, at time.Time) {
	if f.ours.m[path] != nil {
		f.ours.delete(path)
		f.idle.delete(path)
		f.adopt(path, -1)
	}
	above, _ := Split(path)
	if parent := f.ours.m[above]; parent != nil && parent.children == 0 {
		f.idle.put(above, at)
		f.schedule()
	}
}

func (f *folders) schedule() {
	if f.sweep == nil && len(f.idle.m) > 0 {
		f.sweep = time.AfterFunc(folderIdle, func() { f.session.spawn(f.sweepIdle) })
	}
}

func (f *folders) sweepIdle(ctx context.Context) {
	f.remove(ctx, folderIdle/2)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sweep = nil
	f.schedule()
}

// remove deletes the folders that have been idle for at least age. It looks
// first: the server may have swept one, and somebody made a node of that name.
func (f *folders) remove(ctx context.Context, age time.Duration) {
	root := &f.session.root
	for due := f.take(age); len(due) > 0; due = f.take(age) {
		var looks, deletes []wire.Request
		for _, folder := range due {
			looks = append(looks, wire.Request{Op: wire.OpExists, Path: folder.path})
		}
		found, err := root.repeat(ctx, looks)
		if err != nil {
			return
		}
		for i, call := range found {
			if stat := call.Response.Stat; stat.Czxid == due[i].czxid && stat.NumChildren == 0 {
				deletes = append(deletes, wire.Request{Op: wire.OpDelete, Path: due[i].path, Version: 0})
			}
		}
		// Sent once, for the same reason.
		if conn, _ := root.connection(); conn.link != nil {
			if calls, queued := sendAll(conn.link, newCalls(deletes)...); queued && root.wait(ctx, calls) != nil {
				return
			}
		}
	}
}

// take forgets and returns one batch of folders that have been idle for at least age.
func (f *folders) take(age time.Duration) (due []*folder) {
	f.mu.Lock()
	defer f.mu.Unlock()
	cutoff := time.Now().Add(-age)
	for path, since := range f.idle.m {
		if !since.After(cutoff) {
			if due = append(due, f.ours.m[path]); len(due) == sweepBatch {
				break
			}
		}
	}
	for _, folder := range due {
		f.forget(folder.path, f.idle.m[folder.path])
	}
	return due
}

// flush is the last sweep, which must not hold up the session's close for long.
func (f *folders) flush() {
	if conn, _ := f.session.root.connection(); conn.link != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lastWords/2)
		defer cancel()
		f.remove(ctx, 0)
	}
}

func (f *folders) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ours.m, f.idle.m = nil, nil
	if f.sweep != nil {
		f.sweep.Stop()
	}
}
