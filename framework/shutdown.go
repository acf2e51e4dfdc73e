package framework

import (
	"context"
	"time"
)

// lastWords is how long Shutdown, out of time, still gives the session to close.
const lastWords = 250 * time.Millisecond

// Shutdown refuses new holds and ends the waits for them with [ErrClosed]. It
// lets present holds and guaranteed deletes finish, then closes the client. If
// ctx ends first it returns that error, and closing goes on as with [Client.Close].
func (c *Client) Shutdown(ctx context.Context) error {
	c.core.drain(ErrClosed)
	finished := c.core.rest(ctx, &c.core.work)
	c.core.beginClose(ErrClosed)
	select {
	case <-c.core.closed:
	case <-ctx.Done():
		select {
		case <-c.core.closed:
		case <-time.After(lastWords):
		}
	}
	if !finished {
		return &Error{Op: "shutdown", Err: ContextError(ctx)}
	}
	return nil
}

// ShuttingDown is closed once [Client.Shutdown] or [Client.Close] has been called.
func (c *Client) ShuttingDown() <-chan struct{} { return c.core.draining.Done() }

// Close ends every hold, gives the functions running under them 5 s to return
// (see [WithCloseGrace]), and closes the session, which frees its nodes. It
// returns once the client's goroutines have stopped, and may be called again.
func (c *Client) Close() error {
	c.core.beginClose(ErrClosed)
	<-c.core.closed
	return nil
}

func (c *core) beginClose(cause error) {
	c.closing.Do(func() {
		c.drain(cause)
		c.session().endHolds(cause)
		go c.close(cause)
	})
}

func (c *core) close(cause error) {
	defer close(c.closed)
	grace, cancel := context.WithTimeout(context.Background(), c.closeGrace)
	defer cancel()
	c.rest(grace, &c.running)
	c.session().folders.flush()

	c.mu.Lock()
	c.cancel(cause)
	c.enter(Closed, cause)
	s := c.current
	c.mu.Unlock()
	s.driver.End(cause)
	c.tasks.wait()
}

func (c *core) session() *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// count changes the amount of work that Shutdown and Close wait for. The caller holds c.mu.
func (c *core) count(counter *int, delta int) {
	*counter += delta
	if delta < 0 && c.rested != nil {
		close(c.rested)
		c.rested = nil
	}
}

// busy adds one to each counter until done is called.
func (c *core) busy(counters ...*int) (done func()) {
	add := func(delta int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, counter := range counters {
			c.count(counter, delta)
		}
	}
	add(1)
	return func() { add(-1) }
}

// rest waits for counter to reach zero, and reports whether it did before ctx ended.
func (c *core) rest(ctx context.Context, counter *int) bool {
	for {
		c.mu.Lock()
		if c.rested == nil {
			c.rested = make(chan struct{})
		}
		left, rested := *counter, c.rested
		c.mu.Unlock()
		if left == 0 {
			return true
		}
		select {
		case <-rested:
		case <-c.closed:
			return true
		case <-ctx.Done():
			return false
		}
	}
}
