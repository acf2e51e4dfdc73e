// Package proxy stands between ZooKeeper clients and servers, records the
// frames that pass, and breaks the link on demand.
//
// A [Link] is a dialer for a client in this process, and with [Link.Listen] a
// loopback address for any other. As a dialer it blocks only on channels and
// timers, so it runs under testing/synctest if its own dialer does.
//
// A link reads all that it is sent, so it never limits what is in flight.
// Traffic that is not ZooKeeper's client protocol, such as TLS or a four-letter
// word, can be cut, stalled and delayed, but shows no frames.
package proxy

import (
	"context"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/docent-go/docent/internal/testserver/probe"
)

// Config describes a Link. The zero value dials TCP and records frames.
type Config struct {
	// Dial reaches the servers.
	Dial probe.Dialer
	// Servers are further addresses at which Expire may end a session.
	Servers []string
	// Opaque relays bytes without looking for frames.
	Opaque bool
	// Sleep waits out delays in place of Go's timers, which are too coarse for a benchmark.
	Sleep func(time.Duration)
}

// A Link carries any number of connections. Its methods are safe for concurrent use.
type Link struct {
	cfg    Config
	ctx    context.Context // ends on Close
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu        sync.Mutex
	conns     map[*conn]struct{}
	dialed    int
	sessions  map[int64]session
	server    string
	refusing  bool
	blackhole bool
	expiring  int
	flowing   chan struct{} // closed unless traffic is stalled
	delay     time.Duration // each way
	faults    []*Fault      // replaced, never changed in place
	hooks     []*hook       // likewise
	recording bool
	frames    []Frame
}

// New returns a healthy link. Close it.
func New(cfg Config) *Link {
	if cfg.Dial == nil {
		cfg.Dial = new(net.Dialer).DialContext
	}
	l := &Link{
		cfg: cfg, conns: map[*conn]struct{}{}, sessions: map[int64]session{},
		flowing: make(chan struct{}), recording: true,
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	close(l.flowing)
	return l
}

// Dial connects to the server at addr through the link.
func (l *Link) Dial(ctx context.Context, _, addr string) (net.Conn, error) {
	near, far := net.Pipe()
	server, err := l.connect(ctx, far, addr)
	if err != nil {
		return nil, err
	}
	return addressed{near, server.LocalAddr(), server.RemoteAddr()}, nil
}

// addressed is a pipe that reports the addresses of the connection behind it.
type addressed struct {
	net.Conn
	local, remote net.Addr
}

func (a addressed) LocalAddr() net.Addr  { return a.local }
func (a addressed) RemoteAddr() net.Addr { return a.remote }

// Listen returns a new loopback address that leads through the link to target.
// Where Dial would fail, a connection to it is accepted and closed at once.
func (l *Link) Listen(target string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(l.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(l.ctx, func() { _ = listener.Close() })
	l.wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.wg.Go(func() { _, _ = l.connect(l.ctx, client, target) })
		}
	})
	return listener.Addr().String(), nil
}

// connect joins client to a new connection to addr, or closes it.
func (l *Link) connect(ctx context.Context, client net.Conn, addr string) (server net.Conn, err error) {
	defer func() {
		if err != nil {
			_ = client.Close()
		}
	}()
	refused := &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	l.mu.Lock()
	admitted := l.admits()
	l.mu.Unlock()
	if !admitted {
		return nil, refused
	}
	if server, err = l.cfg.Dial(ctx, "tcp", addr); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.admits() {
		_ = server.Close()
		return nil, refused
	}
	l.dialed++
	c := newConn(l, l.dialed, addr, client, server)
	l.conns[c] = struct{}{}
	c.start()
	return server, nil
}

func (l *Link) admits() bool { return !l.refusing && l.ctx.Err() == nil }

// Cut closes the link's connections. New ones are let through.
func (l *Link) Cut() {
	l.cut(func(*conn) bool { return true })
}

func (l *Link) cut(match func(*conn) bool) {
	l.mu.Lock()
	var doomed []*conn
	for c := range l.conns {
		if match(c) {
			doomed = append(doomed, c)
		}
	}
	l.mu.Unlock()
	for _, c := range doomed {
		c.close()
	}
}

// Refuse closes the link's connections, and refuses new ones until Heal.
func (l *Link) Refuse() {
	l.update(func() { l.refusing = true })
	l.Cut()
}

// Blackhole lets nothing through until Heal, not even a close. As with TCP,
// what was sent meanwhile then arrives, unless its sender has hung up.
func (l *Link) Blackhole() {
	l.update(func() { l.blackhole = true })
}

// Heal undoes Refuse and Blackhole.
func (l *Link) Heal() {
	l.update(func() { l.refusing, l.blackhole = false, false })
}

// Delay adds roundTrip to each round trip from now on, half in each direction.
func (l *Link) Delay(roundTrip time.Duration) {
	l.update(func() { l.delay = roundTrip / 2 })
}

// update changes the link's state under its lock, and stalls or frees traffic to suit.
func (l *Link) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	was := l.stalled()
	change()
	switch is := l.stalled(); {
	case is && !was:
		l.flowing = make(chan struct{})
	case was && !is:
		close(l.flowing)
	}
}

func (l *Link) stalled() bool { return l.blackhole || l.expiring > 0 }

// Server returns the address that last granted a handshake, or "".
func (l *Link) Server() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.server
}

// Frames returns the frames that have passed, in order. A request counts when
// it is sent on to the server, and a reply when it is sent on to the client.
func (l *Link) Frames() []Frame {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.frames)
}

// Record forgets the frames so far, and says whether to keep later ones.
func (l *Link) Record(on bool) {
	l.update(func() { l.frames, l.recording = nil, on })
}

// Close cuts everything, and waits for the link's goroutines and running hooks.
func (l *Link) Close() {
	l.cancel()
	l.Cut()
	l.wg.Wait()
}
