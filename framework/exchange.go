package framework

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/internal/wire"
)

// An exchange sends requests back to back, and sees them through lost
// connections. Only the first may be a write.
type exchange struct {
	view    *view
	trace   *telemetry.Call
	plans   []*plan
	results []Result
	next    int // the first plan without a result
	parents parents
	sent    *sentWrite // the write, from when it may have been applied
	pauses  backoff.BackOff
	size    int // of the replies
}

// errInterrupted means that an attempt's connection ended.
var errInterrupted = errors.New("interrupted")

// newExchange takes spare room only for a single Op.
func (v *view) newExchange(spare room, ops ...Op) (*exchange, error) {
	x := &exchange{view: v, plans: make([]*plan, len(ops)), results: make([]Result, len(ops))}
	for i, op := range ops {
		var err error
		if x.plans[i], err = v.plan(op, spare); err == nil && i > 0 && op.writes() {
			err = invalid("only the first step of a pipeline may write")
		}
		if err != nil {
			return nil, &Error{Op: op.name(), Path: op.path, Err: err}
		}
	}
	return x, nil
}

// exchange runs ops under one span. A server's refusals are in the results.
func (v *view) exchange(ctx context.Context, ops ...Op) ([]Result, error) {
	first := &ops[0]
	trace := v.core.telemetry.StartCall(ctx, first.name(), first.path, max(len(first.steps), len(ops)))
	x, err := v.newExchange(room{}, ops...)
	if err == nil {
		x.trace = trace
		err = x.run(ctx)
	}
	if err != nil {
		trace.End(err)
		return nil, err
	}
	if refusal := x.results[0].Err; first.kind != wire.OpExists || !errors.Is(refusal, ErrNoNode) {
		err = refusal
	}
	trace.End(err)
	return x.results, nil
}

// one runs op, and returns a refusal as the error.
func (v *view) one(ctx context.Context, op Op) (Result, error) {
	results, err := v.exchange(ctx, op)
	if err != nil {
		return Result{}, err
	}
	return results[0], results[0].Err
}

// traced runs an operation of several requests under one span.
func (v *view) traced(ctx context.Context, name, path string, batch int, fn func(context.Context) error) error {
	trace := v.core.telemetry.StartCall(ctx, name, path, batch)
	err := fn(trace.Within(ctx))
	if inner, ok := err.(*Error); ok && inner.Path == path { //nolint:errorlint // Only the outermost is renamed.
		err = inner.Err
	}
	if err != nil {
		err = &Error{Op: name, Path: path, Err: err}
	}
	trace.End(err)
	return err
}

func (x *exchange) run(ctx context.Context) error {
	defer x.forgetWrite()
	for x.next < len(x.plans) {
		conn, err := x.route().connection()
		switch {
		case err != nil:
		case ctx.Err() != nil:
			err = ContextError(ctx)
		case x.next == 0 && x.sent != nil && conn.link != nil:
			err = x.settle(ctx)
		case conn.link != nil:
			err = x.attempt(ctx, conn)
		default:
			// A lost hold is known without a server, so it need not wait for one.
			if err = x.plans[x.next].checkFences(); err == nil {
				err = errInterrupted
			}
		}
		if errors.Is(err, errInterrupted) {
			err = x.pause(ctx, conn)
		}
		if err != nil {
			x.parents.unused()
			return x.plans[0].failure(x.giveUp(err))
		}
	}
	if x.results[0].Err != nil {
		x.parents.unused()
	}
	return nil
}

// route ties the exchange to the session of its write, once it has sent one.
func (x *exchange) route() *view {
	if x.sent != nil {
		return &x.sent.session.root
	}
	return x.view
}

func (x *exchange) attempt(ctx context.Context, conn connection) error {
	if first := x.plans[0]; len(first.steps) == 0 {
		first.blank(&x.results[0], 0)
		x.next = max(x.next, 1)
		if err := first.checkFences(); err != nil || x.next == len(x.plans) {
			return err
		}
	}
	x.trace.Attempt(conn.link.Peer())
	var prelude []*driver.Call
	if x.next == 0 {
		prelude = x.parents.calls(x.plans[0])
	}
	x.parents.note(conn.session, prelude)
	calls, err := x.send(conn, prelude)
	if err != nil {
		x.parents.last = nil
		return err
	}
	if err := x.view.wait(ctx, calls); err != nil {
		if x.next == 0 && x.sent != nil && x.sent.call.Withdraw() {
			x.forgetWrite()
		}
		return err
	}
	for _, call := range calls[len(prelude):] {
		if code, _ := call.Code(); x.next == 0 && !inDoubt(call) && (call.Err != nil || code != wire.OK) {
			x.forgetWrite()
		}
		if unanswered(call) {
			return errInterrupted
		}
		if x.next == 0 && x.sent != nil && inDoubt(call) {
			return clientRefusal(call.Err)
		}
		if x.next == 0 {
			if again, err := x.parents.needed(x.plans[0], call, prelude); again || err != nil {
				return err
			}
		}
		p, result := x.plans[x.next], &x.results[x.next]
		if p.decode(call, result); result.Err == nil && x.next == 0 {
			conn.session.folders.vacatedBy(p)
		}
		x.size += call.ReplySize
		x.next++
	}
	return nil
}

// send queues the prelude and every plan that is left, and returns their calls.
func (x *exchange) send(conn connection, prelude []*driver.Call) ([]*driver.Call, error) {
	left := x.plans[x.next:]
	watches := &conn.session.watches
	for _, p := range left {
		if p.op.watcher != nil {
			// The registry must see watches in the order that the server does.
			watches.mu.Lock()
			defer watches.mu.Unlock()
			break
		}
	}
	calls := append(make([]*driver.Call, 0, len(prelude)+len(left)), prelude...)
	for _, p := range left {
		if p.op.watcher != nil {
			p.request.Watch = !watches.covers(p.request)
		}
		call, err := p.call()
		if err != nil {
			return nil, err
		}
		if p.op.watcher != nil {
			call.Then = func(call *driver.Call) { watches.answered(p.op.watcher, p.steps[0].path, call) }
		}
		calls = append(calls, call)
	}
	if x.next == 0 && left[0].unrepeatable() {
		x.sent = newSentWrite(conn.session, left[0], calls[len(prelude)])
	}
	if !conn.link.Send(calls...) {
		if x.next == 0 {
			x.forgetWrite()
		}
		return nil, errInterrupted
	}
	for _, p := range left {
		if p.op.watcher != nil {
			watches.asked.add(p.request.Path, 1)
		}
	}
	return calls, nil
}

// pause waits for a connection other than failed's, for as long as the retry
// policy pauses. A session's operations wait without limit.
func (x *exchange) pause(ctx context.Context, failed connection) error {
	core := x.view.core
	var timeout <-chan time.Time
	if failed.tried {
		if x.view.pinned == nil {
			if x.pauses == nil {
				x.pauses = core.retry.NewBackOff()
			}
			d := x.pauses.NextBackOff()
			if d == backoff.Stop {
				return ErrConnectionLost
			}
			timeout = time.After(d)
		}
		core.telemetry.Retries.Add(ctx, 1)
	}
	for {
		conn, err := x.route().connection()
		if err != nil || conn.link != nil && conn.link != failed.link || conn.tried != failed.tried {
			return err
		}
		select {
		case <-conn.changed:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return core.unreachable(ctx)
		}
	}
}

// settle finds out what became of a write whose reply was lost.
func (x *exchange) settle(ctx context.Context) error {
	applied, err := x.sent.settle(ctx, &x.results[0])
	switch {
	case err != nil:
	case applied:
		x.next = 1
	default:
		x.forgetWrite()
	}
	return err
}

func (x *exchange) forgetWrite() {
	if x.sent != nil {
		x.sent.close()
		x.sent = nil
	}
}

// giveUp adds to err what the caller must know of its write.
func (x *exchange) giveUp(err error) error {
	// Work under a hold learns of the loss through its context.
	if lost := x.plans[0].checkFences(); lost != nil && errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w: %w", lost, context.Canceled)
	}
	w := x.sent
	switch {
	case w == nil:
		return err
	case w.session.ctx.Err() != nil && !w.plan.lasting():
		return err // Whatever it made ends with the session.
	}
	x.sent = nil
	w.abandon()
	return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
}
