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
			req = sweepable(req)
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
			if code, _ := call.Code(); call.Err == nil && code == wire.OK && call.Response.Op != wire.OpCreate {
				s.folders.made(path, call.Response.Zxid)
			}
		}
	}
}

// sweepable gives a new container a child for an instant, if its ACL allows.
// No server sweeps one that never had any, and we may die before we make ours.
func sweepable(create wire.Request) wire.Request {
	const needed = int32(PermCreate | PermDelete)
	if slices.ContainsFunc(create.ACL, func(entry wire.ACL) bool { return entry.Perms&needed != needed }) {
		return create
	}
	child := Join(create.Path, "new")
	return wire.Request{Op: wire.OpMulti, Ops: []wire.Request{
		create,
		{Op: wire.OpCreate, Path: child, Data: []byte{}, ACL: create.ACL},
		{Op: wire.OpDelete, Path: child, Version: wire.AnyVersion},
	}}
}

// unused lets the containers go after a create has failed.
func (ps *parents) unused() {
	if s, last, child := ps.session, ps.last, ps.child; s != nil {
		s.spawn(func(context.Context) {
			if last != nil {
				<-last.Done()
			}
			s.folders.vacated(child.path)
		})
	}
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
