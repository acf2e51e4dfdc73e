package framework

import (
	"context"
	"errors"
	"sync"
)

// WatchData is [Client.Get] with a one-shot watch for the node's change or
// deletion. The channel gets one event and is closed. The watch survives a
// reconnection; when ctx or the session ends, the event is [WatchEnded].
func (v *view) WatchData(ctx context.Context, path string) ([]byte, Stat, <-chan Event, error) {
	r, events, err := v.watchOnce(ctx, GetOp(path), nil)
	return r.Data, r.Stat, events, err
}

// WatchExists is [Client.Exists] with a one-shot watch for the node's creation,
// change or deletion; see [Client.WatchData].
func (v *view) WatchExists(ctx context.Context, path string) (bool, Stat, <-chan Event, error) {
	r, events, err := v.watchOnce(ctx, ExistsOp(path), ErrNoNode)
	return err == nil && r.Err == nil, r.Stat, events, err
}

// WatchChildren is [Client.Children] with a one-shot watch for a change to the
// list or the node's deletion; see [Client.WatchData].
func (v *view) WatchChildren(ctx context.Context, path string) ([]string, Stat, <-chan Event, error) {
	r, events, err := v.watchOnce(ctx, listOp(path), nil)
	return r.Children, r.Stat, events, err
}

func (v *view) watchOnce(ctx context.Context, op Op, harmless error) (Result, <-chan Event, error) {
	w := &Watcher{view: *v, once: &oneShot{ctx: ctx, path: op.path, events: make(chan Event, 1)}}
	r, err := v.one(ctx, op.Watch(w))
	if err != nil && !errors.Is(err, harmless) {
		return Result{}, nil, err
	}
	return r, w.once.events, nil
}

// oneShot hands a Watcher's first event to a channel.
type oneShot struct {
	ctx    context.Context
	path   string
	events chan Event

	mu    sync.Mutex
	fired bool
	stops []func() bool
}

// bind ties the watch to the session in which it was set.
func (o *oneShot) bind(w *Watcher, s *session) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, ctx := range []context.Context{o.ctx, s.ctx} {
		o.stops = append(o.stops, context.AfterFunc(ctx, func() {
			s.watches.close(w)
			o.fire(Event{Type: WatchEnded, Path: o.path, Err: context.Cause(ctx)})
		}))
	}
}

func (o *oneShot) fire(event Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.fired {
		return
	}
	o.fired = true
	o.events <- event
	close(o.events)
	for _, stop := range o.stops {
		stop()
	}
}
