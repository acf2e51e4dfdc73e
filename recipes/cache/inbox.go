package cache

import (
	"context"
	"errors"
	"sync"

	"github.com/docent-go/docent/framework"
)

// maxBacklog bounds the notifications of a recursive watch that wait for the
// engine. Past it, the cache reloads. One-shot watches bound their own.
const maxBacklog = 1 << 17

// An inbox takes a session's notifications while the engine is busy, perhaps
// waiting for a connection or a codec, and says at once when the cache is stale.
type inbox struct {
	recursive bool
	setStatus func(EventType)
	ready     chan struct{}

	mu        sync.Mutex
	events    []framework.Event
	reload    bool // everything must be read again
	suspended bool
	disturbed bool // something since the last take has made the cache stale
}

// fill runs until ctx or the session ends, and then drops the watches.
func (in *inbox) fill(ctx context.Context, w *framework.Watcher) {
	defer w.Close()
	for {
		events, err := w.Next(ctx)
		if err != nil {
			if errors.Is(err, framework.ErrSessionLost) {
				in.put([]framework.Event{{Type: framework.WatchesSuspended}})
			}
			return
		}
		in.put(events)
	}
}

func (in *inbox) put(events []framework.Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, event := range events {
		switch {
		case event.Type == framework.WatchesSuspended:
			in.suspended = true
			in.disturb(false)
		case event.Type == framework.WatchesResumed:
			in.suspended = false
			in.disturb(in.recursive)
		case event.Type == framework.AccessChanged, in.recursive && len(in.events) == maxBacklog:
			in.disturb(true)
		case !in.reload:
			in.events = append(in.events, event)
		}
	}
	signal(in.ready)
}

func (in *inbox) disturb(reload bool) {
	in.disturbed = true
	if reload {
		in.reload, in.events = true, nil
	}
	in.setStatus(Stale)
}

func (in *inbox) take() (events []framework.Event, reload bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	events, reload = in.events, in.reload
	in.events, in.reload, in.disturbed = nil, false, false
	return events, reload
}

// done says that the engine has dealt with all that it took.
func (in *inbox) done() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.suspended && !in.disturbed {
		in.setStatus(Synced)
	}
}
