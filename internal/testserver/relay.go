package testserver

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/internal/testserver/probe"
	"github.com/docent-go/docent/internal/testserver/proxy"
)

// A relay carries the connections that one member makes to another.
type relay struct {
	from, to         int
	link             *proxy.Link
	quorum, election string // where member from dials
	broken           atomic.Bool
}

func (e *Ensemble) startRelays() error {
	ready := make(chan struct{}) // dialPeer needs all the relays.
	defer close(ready)
	for from := range e.members {
		for to, ports := range e.peers {
			if from == to {
				continue
			}
			r := &relay{from: from, to: to}
			r.link = proxy.New(proxy.Config{Opaque: true, Dial: func(ctx context.Context, _, addr string) (net.Conn, error) {
				<-ready
				return e.dialPeer(ctx, r, addr)
			}})
			e.relays = append(e.relays, r)
			var err1, err2 error
			r.quorum, err1 = r.link.Listen(ports.quorum.Addr())
			r.election, err2 = r.link.Listen(ports.election.Addr())
			if err := errors.Join(err1, err2); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Ensemble) relay(from, to int) *relay {
	for _, r := range e.relays {
		if r.from == from && r.to == to {
			return r
		}
	}
	return nil
}

func (e *Ensemble) connected(a, b int) bool {
	r := e.relay(a, b)
	return r == nil || !r.broken.Load()
}

func (e *Ensemble) dialPeer(ctx context.Context, r *relay, addr string) (net.Conn, error) {
	// A new leader opens its port a moment after the vote. A follower that is
	// refused tries again, but one that we accept and drop calls a new election.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		switch {
		case err == nil && addr == e.peers[r.to].election.Addr():
			return &electionConn{Conn: conn, callBack: e.relay(r.to, r.from).election}, nil
		case err == nil, !e.members[r.to].Running(), !probe.Again(ctx, 10*time.Millisecond):
			return conn, err
		}
	}
}

// An electionConn rewrites the greeting of the election protocol: a version, a
// server id, and an address. The peer may call back at that address, which
// would lead around the relays.
type electionConn struct {
	net.Conn
	callBack string
	greeting []byte
	greeted  bool
}

func (c *electionConn) Write(p []byte) (int, error) {
	if c.greeted {
		return c.Conn.Write(p)
	}
	const lengthAt, addrAt = 16, 20
	c.greeting = append(c.greeting, p...)
	if len(c.greeting) < addrAt {
		return len(p), nil
	}
	end := addrAt + int(binary.BigEndian.Uint32(c.greeting[lengthAt:]))
	if len(c.greeting) < end {
		return len(p), nil
	}
	c.greeted = true
	length := binary.BigEndian.AppendUint32(nil, uint32(len(c.callBack)))
	_, err := c.Conn.Write(slices.Concat(c.greeting[:lengthAt], length, []byte(c.callBack), c.greeting[end:]))
	return len(p), err
}

// A Break is a way to cut members off from each other.
type Break int

// The breaks.
const (
	// Silently drops their traffic, so that they find out by timeout.
	Silently Break = iota
	// WithReset closes their connections and refuses new ones.
	WithReset
)

// Isolate cuts member i off from its peers until Heal. Clients still reach it.
func (e *Ensemble) Isolate(i int, how Break) error {
	return e.sever(how, func(r *relay) bool { return r.from == i || r.to == i })
}

// Separate cuts members a and b off from each other until Heal.
func (e *Ensemble) Separate(a, b int, how Break) error {
	return e.sever(how, func(r *relay) bool { return r.from == a && r.to == b || r.from == b && r.to == a })
}

func (e *Ensemble) sever(how Break, match func(*relay) bool) error {
	if len(e.relays) == 0 {
		return errors.New("members of an ensemble with Reconfig cannot be cut off from each other")
	}
	for _, r := range e.relays {
		if !match(r) {
			continue
		}
		r.broken.Store(true)
		if how == Silently {
			r.link.Blackhole()
		} else {
			r.link.Refuse()
		}
	}
	return nil
}

// Heal lets all members reach each other again. Leader waits for them to regroup.
func (e *Ensemble) Heal() {
	for _, r := range e.relays {
		r.link.Heal()
		r.broken.Store(false)
	}
}
