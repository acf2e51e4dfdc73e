package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// A board that nobody uses stays a while, and longer the more it would cost to list again.
const (
	minLinger     = 250 * time.Millisecond
	lingerPerItem = 10 * time.Millisecond
	maxLinger     = time.Minute
)

// A board keeps an index current for all the consumers that a session has of one
// queue. It lists the folders once for each connection, and follows their events.
type board struct {
	mu sync.Mutex
	index
	watcher  *framework.Watcher // nil unless the board is running
	state    boardState
	err      error         // why the last run ended early
	changed  chan struct{} // closed and replaced when a waiter should look again
	nudge    chan struct{} // tells run that the users or the state have changed
	head     *entry        // the first free item, when waiters last looked
	users    int
	lastUsed time.Time
}

type boardState int

const (
	unlisted boardState = iota
	current
	suspended
)

// useBoard returns the session's board for q, and keeps it running until done is called.
func useBoard[T any](s *framework.Session, q *base[T]) (b *board, done func()) {
	// What is undecodable depends on T, so each has a board of its own.
	type typed struct{ board }
	share := func() (*typed, func()) {
		return framework.Shared(s, fmt.Sprintf("%s\x00%s\x00%d", q.path, q.locks, q.layout), func() *typed {
			return &typed{board{index: index{config: q.config}, changed: make(chan struct{}), nudge: make(chan struct{}, 1)}}
		})
	}
	shared, unshare := share()
	b = &shared.board
	b.mu.Lock()
	defer b.mu.Unlock()
	b.users++
	if b.watcher == nil {
		w := s.NewWatcher()
		b.watcher, b.state, b.err = w, unlisted, nil
		_, unshare := share()
		s.Go(func(ctx context.Context) {
			defer unshare()
			b.run(ctx, s, w)
		})
	}
	return b, func() {
		defer unshare()
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.users--; b.users == 0 {
			b.lastUsed = time.Now()
			b.prod()
		}
	}
}

func (b *board) run(ctx context.Context, s *framework.Session, w *framework.Watcher) {
	defer w.Close()
	err := errors.Join(w.Recursive(ctx, b.path), w.Recursive(ctx, b.locks))
	for err == nil {
		state, idle := b.survey()
		if state == unlisted {
			err = b.list(ctx, s, w)
			continue
		}
		select {
		case <-w.Ready():
		case <-b.nudge:
		case <-ctx.Done():
			err = s.Err()
		case <-idle:
			if b.stop(nil) {
				return
			}
		}
	}
	b.stop(err)
}

// survey catches up, and returns a timer if nobody is using the board.
func (b *board) survey() (boardState, <-chan time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catchUp()
	if b.users > 0 {
		return b.state, nil
	}
	linger := min(minLinger+time.Duration(len(b.items))*lingerPerItem, maxLinger)
	return b.state, time.After(time.Until(b.lastUsed.Add(linger)))
}

// stop ends the run, unless all is well and the board has found a new user.
func (b *board) stop(err error) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && b.users > 0 {
		return false
	}
	b.watcher, b.state, b.err = nil, unlisted, err
	b.wake()
	return true
}

// list loads the index. Events from before the listing's reply are then applied
// again, which ends in the same state.
func (b *board) list(ctx context.Context, s *framework.Session, w *framework.Watcher) error {
	w.Drain()
	results, err := s.Pipeline(ctx, framework.ChildrenOp(b.path), framework.ChildrenOp(b.locks))
	if err == nil {
		err = errors.Join(errs.ExceptMissing(results[0].Err), errs.ExceptMissing(results[1].Err))
	}
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.load(results[0].Children, results[1].Children)
	b.state = current
	b.wake()
	return nil
}

// catchUp applies the events so far. Those of a write come before its reply, so
// whoever calls this sees all that preceded the session's last request.
func (b *board) catchUp() {
	if b.state == unlisted {
		return
	}
	for _, event := range b.watcher.Drain() {
		switch event.Type {
		case framework.WatchesSuspended:
			b.state = suspended
		case framework.WatchesResumed, framework.AccessChanged:
			b.state = unlisted
			b.prod()
			return
		default:
			b.apply(event)
		}
	}
	b.announce()
}

// announce wakes the waiters if the first free item is not the one that they saw.
func (b *board) announce() {
	var head *entry
	if len(b.ready) > 0 {
		head = b.ready[0]
	}
	if head != b.head && head != nil {
		b.wake()
	}
	b.head = head
}

func (b *board) wake() {
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *board) prod() {
	select {
	case b.nudge <- struct{}{}:
	default:
	}
}

// A sighting is an entry as it was at one moment.
type sighting struct {
	*entry
	asOf   int // its news
	unread int // its writes, before it was read
}

// pick reserves the first item that is free and due for the caller, who must call
// tried. Without patience it fails with [framework.ErrBusy] if there is none.
func (b *board) pick(ctx context.Context, patient bool) (sighting, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.err == nil {
		var due <-chan time.Time
		if b.catchUp(); b.state == current {
			e, wait := b.first(time.Now())
			switch {
			case e != nil:
				e.trying = true
				b.refile(e)
				return sighting{e, e.news, e.writes}, nil
			case !patient:
				return sighting{}, framework.ErrBusy
			case wait > 0:
				due = time.After(wait)
			}
		}
		changed := b.changed
		b.mu.Unlock()
		select {
		case <-changed:
		case <-due:
		case <-ctx.Done():
		}
		b.mu.Lock()
		if ctx.Err() != nil {
			return sighting{}, framework.ContextError(ctx)
		}
	}
	return sighting{}, b.err
}

func (b *board) refile(e *entry) {
	b.file(e)
	b.announce()
}

// tried ends a reservation, given how the claim went, and sights the item anew.
func (b *board) tried(seen sighting, outcome error) sighting {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A node that we may not read sends no events, so the refusal is the only news of it.
	if b.catchUp(); b.unchanged(seen) {
		switch {
		case errors.Is(outcome, framework.ErrNodeExists):
			b.locked[seen.name] = true
		case errors.Is(outcome, framework.ErrNoNode):
			delete(b.items, seen.name)
		}
	}
	seen.trying = false
	b.refile(seen.entry)
	return sighting{seen.entry, seen.news, seen.unread}
}

func (b *board) unchanged(seen sighting) bool {
	return b.state == current && b.items[seen.name] == seen.entry && seen.news == seen.asOf
}

// vouches reports whether nothing is known to have happened to the item since it was seen.
func (b *board) vouches(seen sighting) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.catchUp()
	return b.unchanged(seen)
}

// setAside passes over an item until it is written, or the queue is listed again.
func (b *board) setAside(seen sighting) {
	b.mu.Lock()
	defer b.mu.Unlock()
	seen.bad = seen.writes == seen.unread // It may have been mended since.
	b.refile(seen.entry)
}
