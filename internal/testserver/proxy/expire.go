package proxy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/testserver/probe"
	"github.com/docent-go/docent/internal/wire"
)

// A server that is cut off from its peers takes a handshake and never answers.
const attemptTimeout = 5 * time.Second

// A session is what a server granted to a client of the link.
type session struct {
	granted wire.ConnectResponse
	addr    string
}

func (l *Link) noteHandshake(c *conn, body []byte) {
	var granted wire.ConnectResponse
	if wire.Decode(body, &granted) != nil || granted.SessionID == 0 {
		return
	}
	c.session.Store(granted.SessionID)
	l.update(func() {
		l.sessions[granted.SessionID] = session{granted, c.addr}
		l.server = c.addr
	})
}

func (l *Link) forget(id int64) {
	l.update(func() { delete(l.sessions, id) })
}

// Expire ends every live session that was granted through the link, and returns
// once a server confirms it. The client finds out as it would after a real
// expiry: its connection drops, and its next handshake is refused. Behind a
// blackhole it finds out after Heal. Expire works on a closed link too.
func (l *Link) Expire(ctx context.Context) error {
	var sessions map[int64]session
	// Stall the client, or it would take its session back before we had closed it.
	l.update(func() { l.expiring++; sessions = maps.Clone(l.sessions) })
	defer l.update(func() { l.expiring-- })

	for id, s := range sessions {
		if err := l.end(ctx, s); err != nil {
			return fmt.Errorf("expire session %#x: %w", id, err)
		}
		l.forget(id)
		l.cut(func(c *conn) bool { return c.session.Load() == id && !l.blackhole })
	}
	return nil
}

// end tries the servers in turn until one calls s expired, or none can be dialled.
func (l *Link) end(ctx context.Context, s session) error {
	addrs := slices.Concat([]string{s.addr}, without(l.cfg.Servers, s.addr))
	for {
		var err error
		reachable := false
		for _, addr := range addrs {
			if err = l.endAt(ctx, addr, s); errors.Is(err, probe.ErrExpired) {
				return nil
			}
			op, ok := errors.AsType[*net.OpError](err)
			reachable = reachable || !ok || op.Op != "dial"
		}
		if !reachable || !probe.Again(ctx, 20*time.Millisecond) {
			return errors.Join(err, ctx.Err())
		}
	}
}

// endAt resumes s and closes it, until the handshake fails.
func (l *Link) endAt(ctx context.Context, addr string, s session) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	for {
		resumed, err := probe.Resume(ctx, l.cfg.Dial, addr, s.granted)
		if err != nil {
			return err
		}
		_ = resumed.Close() // The next handshake says whether it worked.
	}
}
