package framework

import (
	"context"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/driver"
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
	ours  map[string]int       // how many of its children are our folders too
	idle  map[string]time.Time // since when
	sweep *time.Timer          // set while a sweep is due or under way
}

func (f *folders) made(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ours == nil {
		f.ours, f.idle = make(map[string]int), make(map[string]time.Time)
	}
	if _, known := f.ours[path]; !known {
		f.ours[path] = 0
		f.adopt(path, 1)
	}
	delete(f.idle, path)
}

// adopt counts a folder into or out of its parent.
func (f *folders) adopt(path string, delta int) {
	parent, _ := Split(path)
	if children, known := f.ours[parent]; known {
		f.ours[parent] = max(children+delta, 0)
		delete(f.idle, parent)
	}
}

// vacated notes that a node has been deleted.
func (f *folders) vacated(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rest(path, time.Now())
}

// vacatedBy notes the deletes of a write that was applied.
func (f *folders) vacatedBy(p *plan) {
	for _, s := range p.steps {
		if s.op.kind == wire.OpDelete && s.role == itself {
			f.vacated(s.path)
		}
	}
}

func (f *folders) rest(child string, since time.Time) {
	folder, _ := Split(child)
	if children, known := f.ours[folder]; known && children == 0 {
		f.idle[folder] = since
		f.schedule()
	}
}

func (f *folders) schedule() {
	if f.sweep == nil && len(f.idle) > 0 {
		f.sweep = time.AfterFunc(folderIdle, func() { f.session.spawn(f.removeIdle) })
	}
}

func (f *folders) removeIdle(ctx context.Context) {
	for {
		due := f.take(time.Now().Add(-folderIdle/2), sweepBatch)
		if len(due) == 0 {
			break
		}
		if _, err := f.session.root.insist(ctx, func(link *driver.Link) ([]*driver.Call, bool) {
			return sendAll(link, folderDeletes(due)...)
		}); err != nil {
			return
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sweep = nil
	f.schedule()
}

// take forgets and returns up to limit folders that have been idle since cutoff.
func (f *folders) take(cutoff time.Time, limit int) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var due []string
	for path, since := range f.idle {
		if len(due) == limit {
			break
		}
		if !since.After(cutoff) {
			due = append(due, path)
			delete(f.idle, path)
			delete(f.ours, path)
			f.adopt(path, -1)
			f.rest(path, since)
		}
	}
	return due
}

// folderDeletes spare a folder that has been given data.
func folderDeletes(paths []string) []*driver.Call {
	calls := make([]*driver.Call, len(paths))
	for i, path := range paths {
		calls[i] = driver.NewCall(&wire.Request{Op: wire.OpDelete, Path: path, Version: 0})
	}
	return calls
}

// flush queues the deletes of idle folders ahead of the session's close, as
// many as will not hold that up.
func (f *folders) flush() {
	conn, _ := f.session.root.connection()
	for left := 4 * sweepBatch; conn.link != nil; {
		due := f.take(time.Now(), left)
		if len(due) == 0 {
			return
		}
		conn.link.Send(folderDeletes(due)...)
		left -= len(due)
	}
}

func (f *folders) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ours, f.idle = nil, nil
	if f.sweep != nil {
		f.sweep.Stop()
	}
}
