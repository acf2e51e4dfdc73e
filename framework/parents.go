package framework

import (
	"context"
	"fmt"
	"slices"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/wire"
)

// parents makes what a create found missing. The parents go just ahead of the
// next attempt: first the nearest alone, then, if that was not enough, all.
type parents struct {
	child   *step
	missing []string // from the top down
	rounds  int
	session *session     // in which containers may have been made
	last    *driver.Call // that may make one, if it was queued
}

// maxParentRounds stops a contest with something that deletes parents as fast as we make them.
const maxParentRounds = 100

// needed reports whether call failed for want of parents that we may make.
func (ps *parents) needed(p *plan, call *driver.Call, prelude []*driver.Call) (again bool, err error) {
	code, failed := call.Code()
	child := &p.steps[failed]
	if code != wire.NoNode || child.role != itself || child.op.kind != wire.OpCreate {
		return false, nil
	}
	if err := ps.obstacle(p, prelude); err != nil {
		return false, err
	}
	wanted := ancestors(child.path)
	if !child.op.has(optParents | optContainerParents) {
		// Only the namespace is made unasked.
		wanted = slices.DeleteFunc(wanted, func(path string) bool { return len(path) > len(p.view.prefix) })
		if child == ps.child && len(ps.missing) == len(wanted) {
			return false, nil
		}
	}
	if ps.rounds++; len(wanted) == 0 || ps.rounds > maxParentRounds {
		return false, nil
	}
	if child != ps.child {
		wanted = wanted[len(wanted)-1:]
	}
	ps.child, ps.missing = child, wanted
	return true, nil
}

// obstacle is the refusal that kept a parent from being made. Refusals above
// the first parent found missing are of nodes that exist.
func (ps *parents) obstacle(p *plan, prelude []*driver.Call) error {
	for i, call := range slices.Backward(prelude) {
		switch code, _ := call.Code(); code {
		case wire.NoNode:
		case wire.OK, wire.NodeExists:
			return nil
		default:
			if !ps.child.op.has(optParents|optContainerParents) && code == wire.NoAuth {
				return nil // The namespace may well exist, above a missing parent.
			}
			return fmt.Errorf("make parent %s: %w", relative(p.view.prefix, ps.missing[i]), codeError(code))
		}
	}
	return nil
}

func (ps *parents) calls(p *plan) []*driver.Call {
	var calls []*driver.Call
	for _, path := range ps.missing {
		req := wire.Request{Op: wire.OpCreate, Path: path, Data: []byte{}, ACL: p.view.core.aclFor(path, nil)}
		if ps.child.op.has(optContainerParents) && len(path) > len(p.view.prefix) {
			req.Op, req.Mode = wire.OpCreateContainer, wire.ModeContainer
		}
		call := driver.NewCall(&req)
		call.Gate = p.checkFences
		calls = append(calls, call)
	}
	return calls
}

// note has the session told of the containers that prelude makes for an ephemeral node.
func (ps *parents) note(s *session, prelude []*driver.Call) {
	if len(prelude) == 0 || !ps.child.op.has(optEphemeral) {
		return
	}
	ps.session, ps.last = s, prelude[len(prelude)-1]
	for i, call := range prelude {
		path := ps.missing[i]
		call.Then = func(call *driver.Call) {
			if call.Err == nil && call.Response.Err == wire.OK && call.Response.Op == wire.OpCreateContainer {
				s.folders.made(path, call.Response.Stat.Czxid)
			}
		}
	}
}

// unused lets the containers go after a create has failed. No server sweeps one
// that never had a child, and we may not know of one whose reply was lost. So
// each gets a child for an instant, which harms no node of any other kind.
func (ps *parents) unused() {
	s, last, child, missing := ps.session, ps.last, ps.child, ps.missing
	if s == nil {
		return
	}
	client := &Client{view{core: s.core}}
	s.core.tasks.spawn(func() {
		if last != nil {
			<-last.Done()
		}
		s.folders.vacated(child.path)
		for _, path := range missing {
			mark := Join(path, NewID())
			touch := TxnOp(CreateOp(mark, nil), DeleteOp(mark))
			touch.flags |= optRepeatable
			_ = client.InSession(s.core.ctx, func(ctx context.Context, s *Session) error {
				_, err := s.one(ctx, touch)
				return err
			})
		}
	})
}

// ancestors returns the nodes between the root and path, from the top down.
func ancestors(path string) []string {
	var above []string
	for i := 1; i < len(path); i++ {
		if path[i] == '/' {
			above = append(above, path[:i])
		}
	}
	return above
}
