package cache

import (
	"context"
	"iter"
	"strconv"

	"github.com/docent-go/docent/framework"
)

// EventType says what an [Event] reports.
type EventType int

const (
	// Added means that a node has a value, in New, and had none.
	Added EventType = iota + 1
	// Changed means that a node was written or replaced, or that its error has
	// passed. It has Old and New.
	Changed
	// Removed means that a node's value, in Old, is gone: the node was deleted,
	// or emptied under a codec that has no empty value.
	Removed
	// Failed means that a node could not be decoded, read or listed, for the
	// reason in Err. Its last good value stands, and the subscription goes on.
	Failed
	// Synced means that the events so far have brought the subscriber up to date.
	Synced
	// Stale means that the cache has lost touch. What it missed will follow, and then Synced.
	Stale
)

var eventNames = [...]string{"added", "changed", "removed", "failed", "synced", "stale"}

func (t EventType) String() string {
	if t < 1 || int(t) > len(eventNames) {
		return "EventType(" + strconv.Itoa(int(t)) + ")"
	}
	return eventNames[t-1]
}

// Event is a change to a cache. Its Type says which other fields are set.
type Event[T any] struct {
	Type     EventType
	Path     string // empty for Synced and Stale
	Old, New Node[T]
	Err      error
}

// Events yields the present state as [Added] and [Failed], then [Synced] once
// the cache has loaded, then changes. Parents are added before their children,
// and removed after them. Each loop is a subscription of its own.
//
// A slow subscriber delays nobody. Its changes are merged by path, so that Old
// is always the value it saw last, and its memory is bounded by the cache's size.
//
// When ctx or the cache ends, the reason is the error of the last pair. No other
// pair has one.
func (c *Cache[T]) Events(ctx context.Context) iter.Seq2[Event[T], error] {
	return func(yield func(Event[T], error) bool) {
		sub := c.store.subscribe()
		defer c.store.unsubscribe(sub)
		var events []Event[T]
		for {
			switch {
			case ctx.Err() != nil:
				yield(Event[T]{}, c.failure(framework.ContextError(ctx)))
				return
			case c.ctx.Err() != nil:
				yield(Event[T]{}, c.failure(context.Cause(c.ctx)))
				return
			}
			events = sub.next(events[:0])
			for _, event := range events {
				if !yield(event, nil) {
					return
				}
			}
			if len(events) == 0 {
				select {
				case <-sub.ready:
				case <-ctx.Done():
				case <-c.ctx.Done():
				}
			}
		}
	}
}

// describe appends the events that take a subscriber from one record to another.
func describe[T any](events []Event[T], path string, from, to *record[T]) []Event[T] {
	switch had, has := from.hasValue(), to.hasValue(); {
	case has && !had:
		events = append(events, Event[T]{Type: Added, Path: path, New: to.node(path)})
	case had && !has:
		events = append(events, Event[T]{Type: Removed, Path: path, Old: from.node(path)})
	case has && (from.version != to.version || from.fault != nil && to.fault == nil):
		events = append(events, Event[T]{Type: Changed, Path: path, Old: from.node(path), New: to.node(path)})
	}
	if to != nil && to.fault != nil && (from == nil || from.fault != to.fault) {
		events = append(events, Event[T]{Type: Failed, Path: path, Err: to.fault})
	}
	return events
}
