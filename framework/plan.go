package framework

import (
	"errors"
	"fmt"
	"slices"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/wire"
)

// A plan is an Op as one request. A fence, or a check of version -1, turns a
// single write into a multi.
type plan struct {
	view    *view
	op      Op
	request wire.Request
	fences  []*Hold
	room
}

// room is the working memory of a batch, which one may leave to the next.
type room struct {
	steps     []step
	requests  []wire.Request
	responses []wire.Response
}

func (r *room) reserve(steps int) {
	*r = room{slices.Grow(r.steps[:0], steps), slices.Grow(r.requests[:0], steps), slices.Grow(r.responses[:0], steps)}
}

// A step is one part of the request, or all of it.
type step struct {
	op    *Op
	index int    // of op among the caller's
	path  string // as the server knows it
	role  role
}

type role uint8

const (
	itself role = iota
	guard       // helps to check the version
	fencing
)

func (v *view) plan(op Op, spare room) (*plan, error) {
	p := &plan{view: v, op: op, request: wire.Request{Op: op.kind}, room: spare}
	if !p.isBatch() {
		p.steps = p.steps[:0]
		if err := p.add(&p.op, 0); err != nil {
			return nil, err
		}
		if len(p.steps) == 1 && op.kind != wire.OpCheck {
			p.request = p.request.Ops[0]
		} else {
			p.request.Op = wire.OpMulti
		}
		return p, nil
	}
	p.reserve(len(op.steps))
	p.request.Ops = p.requests
	for i := range op.steps {
		inner := &op.steps[i]
		err := fits(op.kind, inner)
		if err == nil {
			err = p.add(inner, i)
		}
		if err != nil {
			return nil, &Error{Op: inner.name(), Path: inner.path, Err: err}
		}
	}
	return p, nil
}

func (p *plan) isBatch() bool { return p.op.kind == wire.OpMulti || p.op.kind == wire.OpMultiRead }

func fits(batch wire.Op, op *Op) error {
	switch {
	case batch == wire.OpMulti && (!op.writes() || op.kind == wire.OpMulti):
		return invalid("a transaction takes only creates, sets, deletes and checks")
	case batch == wire.OpMultiRead && (op.kind != wire.OpGetData && op.kind != wire.OpGetChildren || op.watcher != nil):
		return invalid("a batch of reads takes only GetOp and ChildrenOp, without watches")
	}
	return nil
}

func (p *plan) add(op *Op, index int) error {
	push := func(role role, req wire.Request) {
		p.steps = append(p.steps, step{op: op, index: index, path: req.Path, role: role})
		p.request.Ops = append(p.request.Ops, req)
	}
	if op.err != nil {
		return op.err
	}
	if op.hold != nil {
		p.fences = append(p.fences, op.hold)
		for _, node := range op.hold.nodes {
			push(fencing, wire.Request{Op: wire.OpCheck, Path: node, Version: wire.AnyVersion})
		}
		if op.kind == wire.OpCheck {
			return nil
		}
	}
	req, err := p.view.request(op)
	if err != nil {
		return err
	}
	// To a server, version -1 means "any". But only a node at -1 is at 0 after
	// one more write, and a transaction can check that.
	switch wraps := op.has(optVersion) && op.version == wire.AnyVersion; {
	case wraps && op.kind == wire.OpSetData:
		push(itself, req)
		push(guard, wire.Request{Op: wire.OpCheck, Path: req.Path, Version: 0})
	case wraps && op.kind == wire.OpDelete:
		push(guard, wire.Request{Op: wire.OpSetData, Path: req.Path, Version: wire.AnyVersion})
		req.Version = 0
		push(itself, req)
	default:
		push(itself, req)
	}
	return nil
}

// readOverhead is what a reply adds to the value that it carries.
const readOverhead = wire.HeaderSize + 4 + wire.StatSize

func (v *view) request(op *Op) (wire.Request, error) {
	req := wire.Request{Op: op.kind, Data: op.data, Version: op.version, Watch: op.watcher != nil}
	var err error
	if op.has(optSequential) {
		// The number completes the name, which may be empty until then.
		req.Path, err = v.prefix+op.path, ValidatePath(op.path+"0")
	} else {
		req.Path, err = v.resolve(op.path)
	}
	switch limit := v.core.maxRequest - readOverhead; {
	case op.kind == 0:
		return req, invalid("the zero Op")
	case err != nil:
		return req, err
	case len(op.data) > limit:
		return req, fmt.Errorf("%w: a value of %d bytes, where at most %d can be read back", ErrTooLarge, len(op.data), limit)
	case op.watcher != nil && (op.writes() || op.watcher.session != nil && op.watcher.session != v.pinned):
		return req, invalid("only a read in the watcher's own session can leave a watch")
	}
	if req.Data == nil {
		req.Data = []byte{} // Java clients read a missing value as null.
	}
	switch op.kind {
	case wire.OpCreate:
		req.Op, req.Mode = op.createMode()
		req.ACL, req.TTL = v.core.aclFor(req.Path, op.acl), op.ttl.Milliseconds()
	case wire.OpSetACL:
		req.ACL = encodeACL(op.acl)
	}
	return req, nil
}

// call encodes the request.
func (p *plan) call() (*driver.Call, error) {
	call := driver.NewCall(&p.request)
	if limit := p.view.core.maxRequest; call.Size() > limit {
		return nil, fmt.Errorf("%w: a request of %d bytes, where the limit is %d", ErrTooLarge, call.Size(), limit)
	}
	call.Response.Results = p.responses
	if len(p.fences) > 0 {
		// Counted before the gate, so a release either sees the write or stops it.
		p.countWrites(1)
		call.Gate = p.checkFences
		call.Then = func(call *driver.Call) {
			if !errors.Is(call.Err, driver.ErrReplyLost) {
				p.countWrites(-1)
			}
		}
	}
	return call, nil
}

func (p *plan) countWrites(delta int32) {
	for _, hold := range p.fences {
		hold.countWrites(delta)
	}
}

func (p *plan) checkFences() error {
	for _, hold := range p.fences {
		if err := hold.check(); err != nil {
			return err
		}
	}
	return nil
}

// changes reports whether some step would change the tree, and passes test.
func (p *plan) changes(test func(*Op) bool) bool {
	return slices.ContainsFunc(p.steps, func(s step) bool {
		return s.role == itself && s.op.kind.IsWrite() && test(s.op)
	})
}

// unrepeatable reports whether it could matter that the request was applied twice.
func (p *plan) unrepeatable() bool {
	return !p.op.has(optRepeatable) && p.changes(func(*Op) bool { return true })
}

// lasting reports whether the request does more than create ephemeral nodes.
func (p *plan) lasting() bool {
	return p.changes(func(op *Op) bool { return !op.has(optEphemeral) })
}

// nameless reports whether the request makes an ephemeral node whose name its
// caller learns only from the reply.
func (p *plan) nameless() bool {
	return p.changes(func(op *Op) bool { return op.has(optEphemeral) && op.has(optSequential|optProtected) })
}

// blank is the result before anything is known of it. Its steps, for a single
// Op, are the result itself. A batch uses the room in result.Steps, if there is any.
func (p *plan) blank(result *Result, zxid int64) (at func(index int) *Result) {
	*result = Result{Path: p.op.path, Zxid: zxid, Steps: result.Steps}
	if !p.isBatch() {
		return func(int) *Result { return result }
	}
	if result.Steps == nil {
		result.Steps = make([]Result, len(p.op.steps))
	}
	for i := range result.Steps {
		result.Steps[i] = Result{Path: p.op.steps[i].path, Zxid: zxid}
	}
	return func(index int) *Result { return &result.Steps[index] }
}

// decode fills result from a call that was answered, or refused by the client.
func (p *plan) decode(call *driver.Call, result *Result) {
	response := &call.Response
	at := p.blank(result, response.Zxid)
	code, failed := call.Code()
	switch {
	case call.Err != nil:
		result.Err = p.failure(clientRefusal(call.Err))
	case response.Err != wire.OK:
		result.Err = p.failure(codeError(response.Err))
	case code != wire.OK:
		s := p.steps[failed]
		at(s.index).Err = s.failure(code)
		if p.isBatch() {
			result.Err = p.failure(fmt.Errorf("step %d: %w", s.index+1, at(s.index).Err))
		}
	case p.request.Ops == nil:
		p.fill(result, p.steps[0], response)
	default:
		for i, s := range p.steps {
			if s.role == itself {
				p.fill(at(s.index), s, &response.Results[i])
			}
		}
	}
}

func clientRefusal(err error) error {
	if tooLarge, ok := errors.AsType[*wire.TooLargeError](err); ok {
		return fmt.Errorf("%w: a reply of %d bytes, where the limit is %d", ErrTooLarge, tooLarge.Size, tooLarge.Limit)
	}
	return err
}

func (p *plan) fill(result *Result, s step, response *wire.Response) {
	if response.Err != wire.OK {
		result.Err = s.failure(response.Err)
		return
	}
	result.Data, result.Children = response.Data, response.Children
	result.Stat, result.acl = Stat(response.Stat), decodeACL(response.ACL)
	if s.op.kind == wire.OpCreate {
		result.Path = relative(p.view.prefix, response.Path)
		if p.request.Ops != nil {
			// Servers before 3.9 send no stat here; all must look the same.
			result.Stat = Stat{Czxid: result.Zxid, Mzxid: result.Zxid}
		}
	}
}

func (p *plan) failure(err error) error { return &Error{Op: p.op.name(), Path: p.op.path, Err: err} }

func (s step) failure(code wire.Code) error {
	err := codeError(code)
	if s.role == fencing && code == wire.NoNode {
		s.op.hold.nodeDeleted(s.path)
		err = lostBecause(errNodeDeleted)
	}
	return &Error{Op: s.op.name(), Path: s.op.path, Err: err}
}
