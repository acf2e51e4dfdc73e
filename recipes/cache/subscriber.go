package cache

import (
	"container/list"
	"sync"
)

// A subscriber holds what one loop over Events has yet to see: at most one
// change for each path.
type subscriber[T any] struct {
	ready chan struct{}

	// Only the loop's goroutine uses these.
	present []item[T]
	told    EventType // Synced or Stale, whichever came last

	mu      sync.Mutex
	queue   list.List // of *change[T]
	pending map[string]*list.Element
}

// A change is to a node or, with no path, to the cache's status.
type change[T any] struct {
	path     string
	from, to *record[T]
	status   EventType
}

func newSubscriber[T any](present []item[T]) *subscriber[T] {
	return &subscriber[T]{ready: make(chan struct{}, 1), present: present, pending: make(map[string]*list.Element)}
}

// add queues a change, or merges it into the one that is waiting for its path.
func (s *subscriber[T]) add(next change[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place, waiting := s.pending[next.path]
	if !waiting {
		s.pending[next.path] = s.queue.PushBack(new(next))
		signal(s.ready)
		return
	}
	merged := place.Value.(*change[T])
	merged.to, merged.status = next.to, next.status
	switch {
	case next.to != nil:
	case merged.from == nil && next.path != "":
		s.remove(place) // It came and went unseen.
	default:
		// A removal follows those of the children, and a status the changes before it.
		s.queue.MoveToBack(place)
	}
}

func (s *subscriber[T]) remove(place *list.Element) *change[T] {
	c := s.queue.Remove(place).(*change[T])
	delete(s.pending, c.path)
	return c
}

// next appends the events of the oldest change that has any.
func (s *subscriber[T]) next(events []Event[T]) []Event[T] {
	for len(events) == 0 && len(s.present) > 0 {
		events = describe(events, s.present[0].path, nil, s.present[0].record)
		s.present = s.present[1:]
	}
	if len(s.present) == 0 {
		s.present = nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(events) == 0 && s.queue.Len() > 0 {
		switch c := s.remove(s.queue.Front()); {
		case c.path != "":
			events = describe(events, c.path, c.from, c.to)
		case c.status != s.told:
			events, s.told = append(events, Event[T]{Type: c.status}), c.status
		}
	}
	return events
}

// signal wakes whoever waits on ready, now or next.
func signal(ready chan<- struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}
