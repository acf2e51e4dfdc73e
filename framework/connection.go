package framework

import (
	"context"
	"errors"
	"fmt"

	"github.com/docent-go/docent/internal/driver"
	"github.com/docent-go/docent/internal/wire"
)

// connection is how a view stands at one moment.
type connection struct {
	session *session
	link    *driver.Link    // nil without a connection
	changed <-chan struct{} // closed when that may have changed
	tried   bool
}

func (v *view) connection() (connection, error) {
	c := v.core
	c.mu.Lock()
	defer c.mu.Unlock()
	s, life := c.current, c.ctx
	if v.pinned != nil {
		s, life = v.pinned, v.pinned.ctx
	}
	if life.Err() != nil {
		return connection{}, context.Cause(life)
	}
	return connection{session: s, link: s.link, changed: c.changed, tried: c.tried}, nil
}

// await waits for a connection.
func (v *view) await(ctx context.Context) (*session, *driver.Link, error) {
	for {
		conn, err := v.connection()
		switch {
		case err != nil:
			return nil, nil, err
		case ctx.Err() != nil && conn.link != nil:
			return nil, nil, ContextError(ctx)
		case conn.link != nil:
			return conn.session, conn.link, nil
		}
		select {
		case <-conn.changed:
		case <-ctx.Done():
			return nil, nil, v.core.unreachable(ctx)
		}
	}
}

// unreachable explains a context that ended while there was no connection.
func (c *core) unreachable(ctx context.Context) error {
	// The servers' errors are only quoted: one of them may be a deadline of its own.
	return fmt.Errorf("%w: %w:\n%s", ContextError(ctx), ErrConnectionLost, c.servers.Failures().Error())
}

// insist sends requests that are safe to repeat, again on each connection,
// until all have been answered.
func (v *view) insist(ctx context.Context, send func(*driver.Link) ([]*driver.Call, bool)) ([]*driver.Call, error) {
	for {
		_, link, err := v.await(ctx)
		if err != nil {
			return nil, err
		}
		calls, queued := send(link)
		if !queued {
			continue
		}
		if err := v.wait(ctx, calls); err != nil {
			return nil, err
		}
		if answered(calls) {
			return calls, nil
		}
	}
}

// repeat is insist for plain requests.
func (v *view) repeat(ctx context.Context, requests []wire.Request) ([]*driver.Call, error) {
	return v.insist(ctx, func(link *driver.Link) ([]*driver.Call, bool) { return sendAll(link, newCalls(requests)...) })
}

func newCalls(requests []wire.Request) []*driver.Call {
	calls := make([]*driver.Call, len(requests))
	for i := range requests {
		calls[i] = driver.NewCall(&requests[i])
	}
	return calls
}

// sendAll is what most callers pass to insist.
func sendAll(link *driver.Link, calls ...*driver.Call) ([]*driver.Call, bool) {
	return calls, link.Send(calls...)
}

// wait returns when all calls are done. If ctx ends first it withdraws them.
func (v *view) wait(ctx context.Context, calls []*driver.Call) error {
	// The last to be sent is nearly always the last to be done.
	for i := len(calls) - 1; i >= 0; i-- {
		select {
		case <-calls[i].Done():
			continue
		default:
		}
		select {
		case <-calls[i].Done():
		case <-ctx.Done():
			for _, call := range calls {
				call.Withdraw()
			}
			return ContextError(ctx)
		}
	}
	return nil
}

func unanswered(call *driver.Call) bool {
	return errors.Is(call.Err, driver.ErrNotSent) || errors.Is(call.Err, driver.ErrReplyLost)
}

func answered(calls []*driver.Call) bool {
	for _, call := range calls {
		if unanswered(call) {
			return false
		}
	}
	return true
}
