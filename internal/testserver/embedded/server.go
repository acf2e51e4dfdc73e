package embedded

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// Config holds a server's timings. The zero value is ready to use.
type Config struct {
	// Tick is how often sessions are checked for expiry. The default is 100 ms.
	Tick time.Duration
	// MinTimeout and MaxTimeout bound a negotiated session timeout. The defaults
	// are two ticks and 60 s.
	MinTimeout, MaxTimeout time.Duration
	// SweepInterval is how often spent containers and TTL nodes are removed.
	// The default is 100 ms.
	SweepInterval time.Duration
}

// Server is one standalone server. It is safe for many goroutines.
type Server struct {
	config  Config
	done    chan struct{}
	workers sync.WaitGroup

	mu              sync.Mutex // release it with unlock
	stopped, closed bool
	tree            *tree
	watches         watches
	sessions        map[int64]*session
	lastSessionID   int64
	conns           map[*conn]struct{}
	dropped         []net.Conn // to be closed once mu is released
}

// New starts a server with an empty tree. The caller must Close it.
func New(config Config) *Server {
	config.Tick = cmp.Or(config.Tick, 100*time.Millisecond)
	config.MinTimeout = cmp.Or(config.MinTimeout, 2*config.Tick)
	config.MaxTimeout = cmp.Or(config.MaxTimeout, time.Minute)
	config.SweepInterval = cmp.Or(config.SweepInterval, 100*time.Millisecond)
	s := &Server{
		config:   config,
		done:     make(chan struct{}),
		tree:     newTree(),
		watches:  newWatches(),
		sessions: make(map[int64]*session),
		conns:    make(map[*conn]struct{}),
		// Two servers must not hand out the same ids.
		lastSessionID: 1<<56 | rand.Int64N(1<<32)<<24,
	}
	s.every(config.Tick, s.expireSessions)
	s.every(config.SweepInterval, s.sweep)
	return s
}

// every runs job under the lock at each interval, unless the server is stopped.
func (s *Server) every(interval time.Duration, job func()) {
	ticker := time.NewTicker(interval)
	s.workers.Go(func() {
		defer ticker.Stop()
		for {
			select {
			case <-s.done:
				return
			case <-ticker.C:
			}
			s.mu.Lock()
			if !s.stopped {
				job()
			}
			s.unlock()
		}
	})
}

// unlock releases mu and then closes what was dropped, as closing may block.
func (s *Server) unlock() {
	dropped := s.dropped
	s.dropped = nil
	s.mu.Unlock()
	for _, link := range dropped {
		_ = link.Close()
	}
}

// ServeConn takes over a client's connection and returns at once. A stopped or
// closed server closes it.
func (s *Server) ServeConn(link net.Conn) {
	c := newConn(link, &s.mu)
	s.mu.Lock()
	defer s.unlock()
	if s.stopped {
		s.dropped = append(s.dropped, link)
		return
	}
	s.conns[c] = struct{}{}
	s.workers.Go(func() { s.read(c) })
	s.workers.Go(func() { s.write(c) })
}

// Stop drops every connection and refuses new ones. Data and sessions are
// kept, and nothing expires until Start.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.unlock()
	s.stop()
}

func (s *Server) stop() {
	s.stopped = true
	for c := range s.conns {
		s.drop(c)
	}
}

// Start undoes Stop. As after a real restart, each session has its whole
// timeout in which to come back.
func (s *Server) Start() {
	s.mu.Lock()
	defer s.unlock()
	if !s.stopped || s.closed {
		return
	}
	s.stopped = false
	for _, sess := range s.sessions {
		sess.touch()
	}
}

// Close stops the server for good and waits for its goroutines. It may be
// called twice.
func (s *Server) Close() {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		s.stop()
		close(s.done)
	}
	s.unlock()
	s.workers.Wait()
}

// Expire ends a session as if its timeout had run out. An unknown id is ignored.
func (s *Server) Expire(sessionID int64) {
	s.mu.Lock()
	defer s.unlock()
	if sess := s.sessions[sessionID]; sess != nil {
		s.expire(sess)
	}
}

// WatchCount counts watches as a real server's zk_watch_count does: data
// watches plus child watches, where a persistent watch is one of each.
func (s *Server) WatchCount() int {
	s.mu.Lock()
	defer s.unlock()
	return s.watches.data.count() + s.watches.child.count()
}

// SetCounters sets a node's next sequence number and its data version, so that
// a test can start near the 32-bit limits. The version wraps. The sequence
// number sticks at its maximum, except that creates in flight together get
// negative numbers.
func (s *Server) SetCounters(path string, nextSequence, version int32) error {
	s.mu.Lock()
	defer s.unlock()
	n := s.tree.get(path)
	if n == nil {
		return fmt.Errorf("set counters of %s: no such node", path)
	}
	n.creates, n.nextSequence, n.meta.Version = nextSequence, nextSequence, version
	return nil
}
