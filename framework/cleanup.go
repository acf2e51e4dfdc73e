package framework

import (
	"context"
	"time"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/wire"
)

// A Cleanup is the removal of nodes, which goes on in the background until it
// is done or the session ends.
type Cleanup struct {
	session *session
	done    chan struct{}
	err     error
}

// cleanupPatience bounds a wait on a connection that has gone silent.
const cleanupPatience = 500 * time.Millisecond

// Wait waits only while that promises to be brief: not without a connection,
// not for over half a second, and not past ctx. The one error it returns is the
// server's refusal of a delete.
func (c *Cleanup) Wait(ctx context.Context) error {
	conn, err := c.session.root.connection()
	if err != nil || conn.link == nil {
		return nil //nolint:nilerr // The nodes go with the session, or when it is back.
	}
	select {
	case <-c.done:
		return c.err
	case <-conn.changed:
	case <-ctx.Done():
	case <-time.After(cleanupPatience):
	}
	return nil
}

// Done is closed when the nodes are gone, the session has ended or the server has refused.
func (c *Cleanup) Done() <-chan struct{} { return c.done }

func (s *session) newCleanup() *Cleanup {
	s.core.telemetry.PendingDeletes.Add(s.ctx, 1)
	return &Cleanup{session: s, done: make(chan struct{})}
}

// run has fn finish the cleanup in the background.
func (c *Cleanup) run(fn func(context.Context) error) *Cleanup {
	s := c.session
	s.spawn(func(ctx context.Context) {
		err := fn(ctx)
		if ctx.Err() != nil {
			err = nil
		}
		c.finish(err)
		if err != nil {
			s.core.log.Warn("cannot remove a node; it stays until the session ends", "error", err)
		}
	})
	return c
}

func (c *Cleanup) finish(err error) {
	c.err = err
	c.session.core.telemetry.PendingDeletes.Add(c.session.ctx, -1)
	close(c.done)
}

func (s *session) cleanUp(fn func(context.Context) error) *Cleanup { return s.newCleanup().run(fn) }

// CleanUp runs fn as a [Cleanup], for a removal that takes more than [Session.Discard].
func (s *Session) CleanUp(fn func(ctx context.Context) error) *Cleanup { return s.pinned.cleanUp(fn) }

// Discard deletes ephemeral nodes of this session, whatever becomes of the
// connection. The deletes go ahead of any request made after Discard returns,
// unless they have to be sent again. So the names must be ones that nobody uses
// again, such as [Protected] ones. Those that are ready together go as one request.
func (s *Session) Discard(paths ...string) *Cleanup {
	cleanup := s.pinned.newCleanup()
	deletes := make([]wire.Request, len(paths))
	for i, path := range paths {
		deletes[i] = wire.Request{Op: wire.OpDelete, Path: s.absolute(path), Version: wire.AnyVersion}
	}
	verdict := func(calls []*driver.Call) error {
		for i, call := range calls {
			if code := call.Response.Err; code != wire.OK && code != wire.NoNode {
				return &Error{Op: "delete", Path: paths[i], Err: codeError(code)}
			}
			s.pinned.folders.vacated(deletes[i].Path)
		}
		return nil
	}
	persist := func(ctx context.Context) error {
		calls, err := s.repeat(ctx, deletes)
		if err != nil {
			return err
		}
		return verdict(calls)
	}

	// Nearly always the first try succeeds, and needs no goroutine.
	if conn, _ := s.connection(); conn.link != nil && len(paths) > 0 {
		calls := make([]*driver.Call, len(deletes))
		for i := range deletes {
			calls[i] = driver.NewDiscard(deletes[i].Path)
		}
		calls[len(calls)-1].Then = func(*driver.Call) {
			if answered(calls) && verdict(calls) == nil {
				cleanup.finish(nil)
			} else {
				cleanup.run(persist)
			}
		}
		if conn.link.Send(calls...) {
			return cleanup
		}
	}
	return cleanup.run(persist)
}
