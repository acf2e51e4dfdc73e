package zktest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docent-go/docent/internal/testserver/probe"
)

// patience bounds each thing that the kit waits for. It allows for a very busy machine.
const patience = 2 * time.Minute

// A Server is a ZooKeeper service for one test. Its methods are safe for concurrent use.
type Server struct {
	backend backend
	t       testing.TB // nil in a program
	closing sync.Once

	mu     sync.Mutex
	links  []*Link
	errs   []error
	closed bool
}

// NewServer starts a server with an empty tree, and closes it when the test ends.
func NewServer(t testing.TB, opts ...Option) *Server {
	t.Helper()
	skipWithoutReal(t, opts)
	s, err := Start(opts...)
	if err != nil {
		t.Fatal(err)
	}
	s.serve(t)
	return s
}

// skipWithoutReal skips a test whose options need a real server, unless the environment asks for one.
func skipWithoutReal(t testing.TB, opts []Option) {
	t.Helper()
	cfg, err := newConfig(opts)
	asked, envErr := kindFromEnv()
	if err != nil || cfg.kind != kindReal {
		return
	}
	if envErr != nil {
		t.Fatalf("zktest: %v", envErr)
	}
	if asked != kindReal {
		t.Skipf("needs real ZooKeeper: set %s=real", Env)
	}
}

func (s *Server) serve(t testing.TB) {
	s.t = t
	t.Cleanup(func() { _ = s.Close() }) // Its errors have gone to t.
}

// Start is NewServer for programs. The caller must Close the server.
func Start(opts ...Option) (*Server, error) {
	b, err := startWith(opts, startBackend)
	if err != nil {
		return nil, err
	}
	return &Server{backend: b}, nil
}

func startWith[T any](opts []Option, start func(context.Context, config) (T, error)) (started T, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cfg, err := newConfig(opts)
	if err == nil {
		started, err = start(ctx, cfg)
	}
	if err != nil {
		err = fmt.Errorf("zktest: %w", err)
	}
	return started, err
}

// try runs one of the kit's calls that return no error, and reports its failure.
func (s *Server) try(what string, call func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// By now a real server may belong to another test.
	err := errClosed
	if !s.isClosed() {
		err = call(ctx)
	}
	s.report(what, err)
}

var errClosed = errors.New("the server is closed")

func (s *Server) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

func (s *Server) report(what string, err error) {
	if err == nil {
		return
	}
	err = fmt.Errorf("zktest: %s: %w", what, err)
	s.mu.Lock()
	s.errs = append(s.errs, err)
	s.mu.Unlock()
	if s.t != nil {
		s.t.Error(err)
	}
}

// Err returns the failures so far of the calls that return no error themselves,
// on the server and its links. In a test they have failed the test already.
func (s *Server) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.errs...)
}

// Addr returns the server list that a client connects to. It stays the same
// across Stop and Start.
func (s *Server) Addr() string { return s.backend.addr() }

// SecureAddr returns the server list for TLS clients, or "" without WithTLS.
func (s *Server) SecureAddr() string {
	var addrs []string
	switch b := s.backend.(type) {
	case *standalone:
		addrs = append(addrs, b.server.SecureAddr())
	case *cluster:
		for i := range b.ensemble.Addrs() {
			addrs = append(addrs, b.ensemble.Member(i).SecureAddr())
		}
	}
	return strings.Trim(strings.Join(addrs, ","), ",")
}

// Stop stops the server as a crash would. Nodes and sessions are kept, and no
// session expires meanwhile.
func (s *Server) Stop() {
	s.try("stop the server", func(context.Context) error { return s.backend.stop() })
}

// Start undoes Stop, and returns once the server serves.
func (s *Server) Start() {
	s.try("start the server", s.backend.start)
}

// WatchCount returns how many watches the server holds, for all clients. A
// persistent watch counts twice.
func (s *Server) WatchCount() (n int) {
	s.try("count watches", func(ctx context.Context) (err error) {
		n, err = s.backend.watchCount(ctx)
		return err
	})
	return n
}

// Paths returns the paths of all nodes but the root and /zookeeper, parents
// first and siblings by name. It reads without credentials, so it cannot see
// below a node that an ACL hides.
func (s *Server) Paths() []string {
	var paths []string
	for _, node := range s.walk() {
		if node.Path != "/" {
			paths = append(paths, node.Path)
		}
	}
	return paths
}

// Tree draws the nodes that Paths lists, with their sizes but not their data:
//
//	/
//	  app
//	    config (12 B)
//	    leader (ephemeral)
func (s *Server) Tree() string {
	var tree strings.Builder
	for _, node := range s.walk() {
		tree.WriteString(strings.Repeat("  ", strings.Count(strings.TrimSuffix(node.Path, "/"), "/")))
		tree.WriteString(path.Base(node.Path))
		var notes []string
		if node.Denied {
			notes = append(notes, "no access")
		}
		if node.Stat.EphemeralOwner != 0 {
			notes = append(notes, "ephemeral")
		}
		if node.Stat.DataLength > 0 {
			notes = append(notes, fmt.Sprint(node.Stat.DataLength, " B"))
		}
		if len(notes) > 0 {
			fmt.Fprintf(&tree, " (%s)", strings.Join(notes, ", "))
		}
		tree.WriteByte('\n')
	}
	return tree.String()
}

func (s *Server) walk() (nodes []probe.Node) {
	s.try("read the tree", func(ctx context.Context) error {
		session, err := s.backend.inspect(ctx)
		if err != nil {
			return err
		}
		nodes, err = session.Walk("/", math.MaxInt)
		return errors.Join(err, session.Close())
	})
	return nodes
}

// SetCounters sets a node's next sequence number and its data version, so that
// a test can start near their 32-bit limits. It needs Embedded or InMemory.
func (s *Server) SetCounters(path string, nextSequence, version int32) error {
	b, ok := s.backend.(*inProcess)
	if !ok {
		return fmt.Errorf("zktest: SetCounters needs the Embedded or InMemory option: %w", errors.ErrUnsupported)
	}
	return b.server.SetCounters(path, nextSequence, version)
}

// Close closes the kit's clients and links, then the server, and returns Err.
// It may be called twice.
func (s *Server) Close() error {
	s.closing.Do(func() {
		for link := s.popLink(); link != nil; link = s.popLink() {
			link.close()
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		s.report("close the server", s.backend.close(ctx))
	})
	return s.Err()
}

// popLink takes the newest link. When none is left the server counts as closed.
func (s *Server) popLink() *Link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.links) == 0 {
		s.closed = true
		return nil
	}
	link := s.links[len(s.links)-1]
	s.links = s.links[:len(s.links)-1]
	return link
}
