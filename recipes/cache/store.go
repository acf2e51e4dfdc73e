package cache

import (
	"sync"
	"sync/atomic"
)

// An entry is a node's place in the tree. Its size counts: there is one a node.
type entry[T any] struct {
	path   string
	record atomic.Pointer[record[T]] // nil until the node has been read
	index  int32                     // among its parent's children

	// Only the engine uses these.
	needs  need
	queued bool
	listed bool // in the listing being applied
	gone   bool
}

// An item is a node in a snapshot.
type item[T any] struct {
	path   string
	record *record[T]
}

// A store is the state that the engine shares with readers. Only the engine
// changes the tree, so it reads that without a lock.
type store[T any] struct {
	root    *entry[T] // stays while the node is missing
	entries *index[T]
	size    atomic.Int64
	synced  atomic.Bool
	loaded  chan struct{} // closed when first synced

	mu          sync.Mutex                // orders changes, snapshots and subscriptions
	children    map[*entry[T]][]*entry[T] // of those that have any
	subscribers map[*subscriber[T]]struct{}
	status      EventType     // Synced, Stale, or zero while loading
	caughtUp    chan struct{} // closed while synced
	finished    bool
	monitor     *monitor
}

func newStore[T any](m *monitor) *store[T] {
	root, loaded := &entry[T]{path: m.cfg.root}, make(chan struct{})
	return &store[T]{
		root: root, loaded: loaded, caughtUp: loaded, monitor: m,
		entries:     newIndex(root),
		children:    make(map[*entry[T]][]*entry[T]),
		subscribers: make(map[*subscriber[T]]struct{}),
	}
}

func (s *store[T]) get(path string) *record[T] {
	e := s.entries.get(path)
	if e == nil {
		return nil
	}
	return e.record.Load()
}

// link adds an entry, which readers do not see until it has a record.
func (s *store[T]) link(parent *entry[T], path string) *entry[T] {
	e := &entry[T]{path: path, index: int32(len(s.children[parent]))}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.children[parent] = append(s.children[parent], e)
	s.entries.add(e)
	return e
}

// unlink takes an entry out. Its parent's last child moves to its place.
func (s *store[T]) unlink(parent, e *entry[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished {
		return
	}
	siblings := s.children[parent]
	last := len(siblings) - 1
	siblings[last].index = e.index
	siblings[e.index] = siblings[last]
	siblings[last] = nil
	if s.children[parent] = siblings[:last]; last == 0 {
		delete(s.children, parent)
	}
	s.entries.remove(e)
}

// publish replaces an entry's record, and tells the subscribers.
func (s *store[T]) publish(e *entry[T], to *record[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from := e.record.Load()
	if from == to || s.finished {
		return
	}
	e.record.Store(to)
	switch {
	case e == s.root && s.monitor.cfg.shape == children:
	case from == nil:
		s.size.Add(1)
	case to == nil:
		s.size.Add(-1)
	}
	s.tell(change[T]{path: e.path, from: from, to: to})
}

func (s *store[T]) tell(c change[T]) {
	for sub := range s.subscribers {
		sub.add(c)
	}
}

func (s *store[T]) snapshot() []item[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.items()
}

func (s *store[T]) items() []item[T] {
	items := make([]item[T], 0, s.size.Load()+1)
	s.walk(s.root, func(e *entry[T]) {
		if r := e.record.Load(); r != nil {
			items = append(items, item[T]{e.path, r})
		}
	})
	return items
}

// walk visits e and all below it, parents first.
func (s *store[T]) walk(e *entry[T], visit func(*entry[T])) {
	visit(e)
	for _, child := range s.children[e] {
		s.walk(child, visit)
	}
}

func (s *store[T]) subscribe() *subscriber[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := newSubscriber(s.items())
	if s.status != 0 {
		sub.add(change[T]{status: s.status})
	}
	s.subscribers[sub] = struct{}{}
	return sub
}

func (s *store[T]) unsubscribe(sub *subscriber[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.subscribers, sub)
}

// setStatus enters Synced or Stale.
func (s *store[T]) setStatus(status EventType) {
	s.mu.Lock()
	defer s.mu.Unlock()
	synced := status == Synced
	if s.finished || synced == s.synced.Load() {
		return
	}
	s.status = status
	s.synced.Store(synced)
	s.monitor.setSynced(synced)
	s.tell(change[T]{status: status})
	if synced {
		close(s.caughtUp)
	} else {
		s.caughtUp = make(chan struct{})
	}
}

func (s *store[T]) whenSynced() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.caughtUp
}

// measure brings the size metric up to date.
func (s *store[T]) measure() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.finished {
		s.monitor.setSize(s.size.Load())
	}
}

// finish freezes what readers see.
func (s *store[T]) finish(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.finished {
		s.finished = true
		s.monitor.finish(cause)
		s.synced.Store(false)
	}
}
