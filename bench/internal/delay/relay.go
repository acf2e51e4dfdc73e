package delay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/docent-go/docent/internal/testserver/probe"
	"github.com/docent-go/docent/internal/wire"
)

// A relay holds requests for the whole round trip and passes replies at once.
// Clients cannot tell that from half each way, and it oversleeps only once.
// Its goroutines end with the process.
type relay struct {
	roundTrip time.Duration
	line      chan parcel // of all connections: with one delay, arrival order is due order

	mu       sync.Mutex
	stalled  bool
	resumed  *sync.Cond
	sessions map[net.Conn]session // by the client's connection
}

type parcel struct {
	due  time.Time
	to   net.Conn
	data []byte // nil closes the connection
}

type session struct {
	server  string
	granted wire.ConnectResponse
}

func newRelay(roundTrip time.Duration) *relay {
	// The line has room for far more reads than fit in a round trip.
	r := &relay{roundTrip: roundTrip, line: make(chan parcel, 1<<16), sessions: map[net.Conn]session{}}
	r.resumed = sync.NewCond(&r.mu)
	go r.deliver()
	return r
}

func (r *relay) deliver() {
	runtime.LockOSThread()
	sharpenSleep()
	for p := range r.line {
		for time.Now().Before(p.due) {
			sleep(time.Until(p.due))
		}
		if p.data == nil {
			p.to.Close()
		} else {
			_, _ = p.to.Write(p.data) // The connection's reader sees a failure too.
		}
	}
}

func (r *relay) listen(server string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, server)
		}
	}()
	return listener.Addr().String(), nil
}

func (r *relay) serve(client net.Conn, addr string) {
	defer client.Close()
	r.mu.Lock()
	for r.stalled {
		r.resumed.Wait()
	}
	r.mu.Unlock()

	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go r.post(client, server)

	// The handshake has what it takes to end the session later.
	s := session{server: addr}
	handshake, err := wire.ReadFrame(server, 1024)
	if err != nil || wire.Decode(handshake, &s.granted) != nil {
		return
	}
	r.mu.Lock()
	r.sessions[client] = s
	r.mu.Unlock()
	_, _ = client.Write(wire.AppendFrame(nil, handshake))
	_, _ = io.Copy(client, server) // It ends when either side hangs up.
	r.mu.Lock()
	delete(r.sessions, client)
	r.mu.Unlock()
}

func (r *relay) post(client, server net.Conn) {
	buf := make([]byte, 256<<10)
	for {
		n, err := client.Read(buf)
		p := parcel{due: time.Now().Add(r.roundTrip), to: server}
		if err != nil {
			r.line <- p
			return
		}
		p.data = bytes.Clone(buf[:n])
		r.line <- p
	}
}

func (r *relay) expire() error {
	r.mu.Lock()
	r.stalled = true
	sessions := maps.Clone(r.sessions)
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for client, s := range sessions {
		client.Close()
		for {
			taken, err := probe.Resume(ctx, new(net.Dialer).DialContext, s.server, s.granted)
			if errors.Is(err, probe.ErrExpired) {
				break
			}
			if err == nil {
				_ = taken.Close() // The next handshake says whether it worked.
			} else if !probe.Again(ctx, 10*time.Millisecond) {
				return err
			}
		}
	}
	return nil
}

func (r *relay) resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stalled = false
	r.resumed.Broadcast()
}
