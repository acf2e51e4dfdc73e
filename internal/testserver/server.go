package testserver

import (
	"context"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // ZooKeeper's digest scheme.
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/testserver/probe"
)

const (
	standaloneMain = "org.apache.zookeeper.server.ZooKeeperServerMain"
	quorumMain     = "org.apache.zookeeper.server.quorum.QuorumPeerMain"

	// startTimeout allows for a very busy machine. A JVM that exits is noticed at once.
	startTimeout = 2 * time.Minute
	pollInterval = 30 * time.Millisecond
	logName      = "server.log"
	superUser    = "super"
)

var (
	errPortTaken  = errors.New("another program took the server's port")
	errNotRunning = errors.New("the server is not running")
)

// A Server is one ZooKeeper JVM with its ports and its data. It runs no
// goroutine. Its methods are safe for concurrent use.
type Server struct {
	cfg            Config
	dir            string
	client, secure Port
	ports          []Port
	command        []string
	superPassword  string
	reaper         *reaper

	mu     sync.Mutex
	jvm    *exec.Cmd // nil while stopped
	stdin  *os.File
	paused bool
	closed bool
}

// Start starts a standalone server and waits until it serves. Close it.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	return withFreshPorts(func() (*Server, error) {
		s, err := newServer(ctx, cfg)
		if err != nil {
			return nil, err
		}
		if err = s.configure(standaloneMain, s.clientPortSettings(), nil); err == nil {
			err = s.Start(ctx)
		}
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		return s, nil
	})
}

// withFreshPorts starts again if a stranger binds a port before the JVM does.
func withFreshPorts[T any](start func() (T, error)) (T, error) {
	for attempt := 1; ; attempt++ {
		started, err := start()
		if attempt == 5 || !errors.Is(err, errPortTaken) {
			return started, err
		}
	}
}

// newServer takes a directory and the client ports.
func newServer(ctx context.Context, cfg Config) (*Server, error) {
	dir, err := os.MkdirTemp("", "zookeeper-")
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, dir: dir, superPassword: rand.Text()}
	if s.reaper, err = startReaper(dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if s.client, err = s.reserve(ctx); err == nil && cfg.TLS {
		s.secure, err = s.reserve(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) reserve(ctx context.Context) (Port, error) {
	port, err := ReservePort(ctx)
	if err == nil {
		s.ports = append(s.ports, port)
	}
	return port, err
}

func (s *Server) clientPortSettings() []string {
	return []string{"clientPortAddress=127.0.0.1", fmt.Sprint("clientPort=", s.client.Number())}
}

// configure writes the server's files and settles its command line.
func (s *Server) configure(mainClass string, settings []string, files map[string][]byte) error {
	java, jars, err := installation()
	if err != nil {
		return err
	}
	s.command = slices.Concat(
		[]string{java, "-cp", strings.Join(slices.Concat(s.cfg.ClassPath, jars), string(os.PathListSeparator))},
		[]string{"-Dzookeeper.DigestAuthenticationProvider.superDigest=" + s.superDigest()},
		s.cfg.jvmFlags(), s.cfg.JVMFlags,
		[]string{mainClass, filepath.Join(s.dir, "zoo.cfg")},
	)
	settings = append(settings, "dataDir=./data")
	if s.cfg.TLS {
		settings = append(settings,
			"secureClientPortAddress=127.0.0.1", fmt.Sprint("secureClientPort=", s.secure.Number()),
			"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory")
	}
	all := map[string][]byte{
		"zoo.cfg": []byte(strings.Join(slices.Concat(s.cfg.settings(), settings, s.cfg.Settings), "\n") + "\n"),
	}
	maps.Copy(all, files)
	maps.Copy(all, s.cfg.Files)
	for name, data := range all {
		name = filepath.Join(s.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// Addr returns the address for clients, which stays the same across restarts.
func (s *Server) Addr() string { return s.client.Addr() }

// SecureAddr returns the address for TLS clients, or "" without Config.TLS.
func (s *Server) SecureAddr() string {
	if !s.cfg.TLS {
		return ""
	}
	return s.secure.Addr()
}

// Dir returns the server's working directory.
func (s *Server) Dir() string { return s.dir }

// SuperUser returns the digest credentials that pass every ACL on this server.
func (s *Server) SuperUser() (user, password string) { return superUser, s.superPassword }

func (s *Server) superDigest() string {
	sum := sha1.Sum([]byte(superUser + ":" + s.superPassword)) //nolint:gosec // ZooKeeper's digest scheme.
	return superUser + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

// Log returns what the JVM has printed since it last started.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, logName))
	return string(text)
}

// Start starts a stopped server with the data that it had. It returns once a
// standalone server serves, or a member of an ensemble looks for its peers.
func (s *Server) Start(ctx context.Context) error {
	if err := s.launch(); err != nil {
		return fmt.Errorf("start ZooKeeper: %w", err)
	}
	return s.awaitStart(ctx)
}

func (s *Server) launch() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return os.ErrClosed
	}
	if s.jvm != nil {
		return nil
	}
	log, err := os.Create(filepath.Join(s.dir, logName))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = theirs.Close() }()

	jvm := exec.Command(s.command[0], s.command[1:]...)
	jvm.Dir, jvm.Stdin, jvm.Stdout, jvm.Stderr = s.dir, theirs, log, log
	if err := jvm.Start(); err != nil {
		return errors.Join(err, ours.Close())
	}
	s.reaper.watch(jvm.Process)
	s.jvm, s.stdin = jvm, ours
	return nil
}

// exited asks without a goroutine in Wait: a write to a dead process's input fails.
func (s *Server) exited() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jvm == nil {
		return true
	}
	_, err := s.stdin.Write([]byte{0})
	return err != nil
}

func (s *Server) awaitStart(ctx context.Context) error {
	standalone := slices.Contains(s.command, standaloneMain)
	err := poll(ctx, func(ctx context.Context) (bool, error) {
		if s.exited() {
			return false, errors.New("the JVM exited")
		}
		mode, err := s.Mode(ctx)
		return err == nil && (mode != NotServing || !standalone), nil
	})
	if err == nil {
		return nil
	}
	s.Stop()
	log := s.Log()
	if strings.Contains(log, "BindException") {
		err = errPortTaken
	}
	return fmt.Errorf("start ZooKeeper: %w; its log ends:\n%s", err, log[max(len(log)-4000, 0):])
}

// poll calls done until it says yes or fails, for at most startTimeout.
func poll(ctx context.Context, done func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if ok, err := done(ctx); ok || err != nil {
			return err
		}
		if !probe.Again(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

// Stop kills the JVM and waits for it to go. ZooKeeper has no gentler way to
// stop. All that it acknowledged is kept, sessions included.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
}

func (s *Server) stop() {
	if s.jvm == nil {
		return
	}
	_ = s.jvm.Process.Kill()
	s.reaper.unwatch() // Before Wait frees the pid for reuse.
	_ = s.jvm.Wait()
	_ = s.stdin.Close()
	s.jvm, s.paused = nil, false
}

// Pause freezes the JVM, as a long garbage collection would. It needs Unix.
func (s *Server) Pause() error { return s.setPaused(true, pause) }

// Resume undoes Pause.
func (s *Server) Resume() error { return s.setPaused(false, resume) }

func (s *Server) setPaused(paused bool, signal func(*os.Process) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jvm == nil {
		return errNotRunning
	}
	if s.paused == paused {
		return nil
	}
	if err := signal(s.jvm.Process); err != nil {
		return err
	}
	s.paused = paused
	return nil
}

// Running reports whether the server is neither stopped nor paused.
func (s *Server) Running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jvm != nil && !s.paused
}

// Close stops the server for good and removes its files.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.stop()
	s.reaper.close()
	for _, port := range s.ports {
		port.Release()
	}
	return os.RemoveAll(s.dir)
}
