package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/testserver/probe"
	"github.com/docent-go/docent/internal/wire"
)

const (
	maxIdle = 4
	// maxWipe is about as many nodes as can be deleted in the time that a JVM takes to start.
	maxWipe = 2000
)

// idle holds the servers that wait for their next user. They die with this process.
var idle = make(chan *Server, maxIdle)

// Borrow returns a server with the zero Config, no nodes and no sessions,
// reusing a JVM if one is idle. It never waits for another borrower. The
// server's zxid, and the counters in the root's Stat, carry on from earlier use.
func Borrow(ctx context.Context) (*Server, error) {
	for {
		select {
		case s := <-idle:
			if !s.exited() {
				return s, nil
			}
			_ = s.Close()
		default:
			return Start(ctx, Config{})
		}
	}
}

// Return takes back a server from Borrow. One that cannot be made clean quickly,
// for example because a session is still open, is closed.
func Return(ctx context.Context, s *Server) error {
	if diesWithParent && s.Running() && s.wipe(ctx) == nil {
		select {
		case idle <- s:
			return nil
		default:
		}
	}
	return s.Close()
}

// Inspect opens a session that passes every ACL. It works until ctx ends.
func (s *Server) Inspect(ctx context.Context) (*probe.Session, error) {
	session, err := probe.Open(ctx, new(net.Dialer).DialContext, s.Addr())
	if err != nil {
		return nil, err
	}
	if err := session.Must(wire.Request{Op: wire.OpAuth, Scheme: "digest", Data: []byte(superUser + ":" + s.superPassword)}); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return session, nil
}

func (s *Server) wipe(ctx context.Context) error {
	if err := s.awaitNoSessions(ctx); err != nil {
		return err
	}
	session, err := s.Inspect(ctx)
	if err != nil {
		return err
	}
	return errors.Join(wipeTree(session), session.Close())
}

// awaitNoSessions gives closes that are under way a moment to land.
func (s *Server) awaitNoSessions(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		n, err := s.Metric(ctx, "zk_global_sessions")
		if err != nil || n == 0 {
			return err
		}
		if attempt == 5 || !probe.Again(ctx, 20*time.Millisecond) {
			return fmt.Errorf("%d sessions are still open", n)
		}
	}
}

func wipeTree(session *probe.Session) error {
	for _, root := range []string{"/", "/zookeeper/quota"} {
		nodes, err := session.Walk(root, maxWipe)
		if err != nil || len(nodes) == 0 {
			return errors.Join(err, fmt.Errorf("cannot list %s", root))
		}
		if top := nodes[0].Stat; top.Version != 0 || top.Aversion != 0 {
			return fmt.Errorf("%s itself was changed", root)
		}
		for _, node := range slices.Backward(nodes[1:]) {
			reply, err := session.Do(wire.Request{Op: wire.OpDelete, Path: node.Path, Version: wire.AnyVersion})
			// The sweep may get to a container first.
			if err != nil || reply.Err != wire.OK && reply.Err != wire.NoNode {
				return errors.Join(err, fmt.Errorf("cannot delete %s", node.Path))
			}
		}
	}
	return nil
}
