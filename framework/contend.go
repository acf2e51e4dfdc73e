package framework

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/docent-go/docent/internal/telemetry"
)

// A Claim is how a recipe comes by a [Hold]. The client does the rest: the
// lease, lost sessions, shutdown, spans and metrics.
type Claim struct {
	Kind string // the recipe, such as "mutex"
	Path string
	Name string // the caller's short name for it in metrics; may be empty
	// Term marks a hold that may last days, such as leadership. Work under it
	// starts traces of its own.
	Term bool
	// Wait makes ephemeral nodes in s and returns when they give the right to
	// go ahead. If it fails it must leave none. It is called again, with the
	// next session, if it fails because s was lost.
	Wait func(ctx context.Context, s *Session) (Grant, error)
}

// A Grant is what a [Claim] has won.
type Grant struct {
	// Nodes are what the fence checks. The hold ends if one is deleted.
	Nodes []string
	// Token is the Czxid of the first node.
	Token int64
	// Release gives the nodes up, without blocking. Nil means [Session.Discard].
	Release func() *Cleanup
	// HandOver, if set, is a Release that lets a successor go before the server
	// has deleted the nodes. It is used only if no write under the fence can still
	// be on its way, since the nodes would let that pass.
	HandOver func() *Cleanup
}

// watchOwnAfter spares brief holds, which most are, a watch on their own nodes.
const watchOwnAfter = 20 * time.Millisecond

// Contend waits for claim and returns its hold. The context bounds the wait
// alone. It fails with [ErrClosed] once the client is shutting down.
func (c *Client) Contend(ctx context.Context, claim Claim) (*Hold, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(c.core.draining, func() { stop(context.Cause(c.core.draining)) })()
	waiting, record := c.core.recordWait(waiting, &claim)

	var hold *Hold
	err := errors.Join(ValidatePath(claim.Path), context.Cause(c.core.draining))
	if err == nil {
		err = c.InSession(waiting, func(waiting context.Context, s *Session) error {
			s.pinned.driver.Claim()
			grant, err := claim.Wait(waiting, s)
			if err == nil {
				hold, err = s.hold(waiting, grant, record)
			}
			if err != nil {
				s.pinned.driver.Unclaim()
			}
			return err
		})
	}
	if err != nil {
		if ctx.Err() == nil && waiting.Err() != nil {
			err = context.Cause(waiting)
		}
		err = &Error{Op: "acquire " + claim.Kind, Path: claim.Path, Err: err}
	}
	record.end(err)
	return hold, err
}

// hold turns a grant into a Hold, once the session is known to be alive. The
// news that led to the grant may have been long on its way.
func (s *Session) hold(ctx context.Context, grant Grant, record *holdRecord) (*Hold, error) {
	if grant.Release == nil {
		grant.Release = func() *Cleanup { return s.Discard(grant.Nodes...) }
	}
	h := &Hold{core: s.core, session: s.pinned, token: grant.Token}
	for _, node := range grant.Nodes {
		h.nodes = append(h.nodes, s.absolute(node))
	}
	if err := s.pinned.awaitLease(ctx); err != nil {
		grant.Release()
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancelCause(context.WithoutCancel(record.granted(grant)))
	watch := time.AfterFunc(watchOwnAfter, func() { s.Go(h.watchNodes) })
	ended := context.CancelCauseFunc(func(cause error) {
		watch.Stop()
		s.pinned.dismiss(h)
		record.ended(cause)
	})
	h.release = func(ctx context.Context, lost error) error {
		release := grant.Release
		if grant.HandOver != nil && h.writes.Load() == 0 {
			release = grant.HandOver
		}
		cleanup := release()
		s.pinned.driver.Unclaim()
		record.released(lost)
		return cleanup.Wait(ctx)
	}
	refusal := s.pinned.admit(h)
	h.notify(&ended)
	if refusal != nil {
		// The caller sees what it would have, had this come a moment later.
		h.end(lostBecause(refusal))
	}
	return h, nil
}

func (s *session) awaitLease(ctx context.Context) error {
	for {
		live, renewed := s.driver.Live()
		switch {
		case s.ctx.Err() != nil:
			return context.Cause(s.ctx)
		case s.core.draining.Err() != nil:
			return context.Cause(s.core.draining)
		case live:
			return nil
		}
		select {
		case <-renewed:
		case <-s.ctx.Done():
		case <-ctx.Done():
			return ContextError(ctx)
		}
	}
}

// admit enters h among the live holds. Whatever ends those does so after
// changing what admit looks at, so it either finds h or is seen here.
func (s *session) admit(h *Hold) (refusal error) {
	c := s.core
	c.mu.Lock()
	defer c.mu.Unlock()
	s.holds.put(h, struct{}{})
	c.count(&c.work, 1)
	switch live, _ := s.driver.Live(); {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case !live:
		return errLeaseLapsed
	default:
		return context.Cause(c.draining)
	}
}

func (s *session) dismiss(h *Hold) {
	s.core.mu.Lock()
	defer s.core.mu.Unlock()
	s.holds.delete(h)
	s.core.count(&s.core.work, -1)
}

func (s *session) endHolds(reason error) {
	s.core.mu.Lock()
	holds := slices.Collect(maps.Keys(s.holds.m))
	s.core.mu.Unlock()
	for _, h := range holds {
		h.end(lostBecause(reason))
	}
}

// watchNodes ends the hold if somebody deletes one of its nodes.
func (h *Hold) watchNodes(context.Context) {
	ctx := telemetry.Quiet(h.ctx) // It ends with the session too.
	w := (&Session{h.session.root}).NewWatcher()
	defer w.Close()
	for {
		for _, node := range h.nodes {
			// Unlike Exists, Get leaves no watch on a node that is gone.
			_, stat, err := w.Get(ctx, node)
			if errors.Is(err, ErrNoNode) || err == nil && stat.EphemeralOwner != h.session.driver.ID() {
				h.nodeDeleted(node)
				return
			}
		}
		events, err := w.Next(ctx)
		if err != nil {
			return
		}
		for _, event := range events {
			if event.Type == NodeDeleted {
				h.nodeDeleted(event.Path)
				return
			}
		}
	}
}
