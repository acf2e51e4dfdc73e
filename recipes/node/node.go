package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
)

var (
	// ErrTaken means that another session, or another [Node] of this client,
	// has the path. The Node steps in when that one has gone.
	ErrTaken = errors.New("the path is taken")
	// ErrClosed means that the [Node] has been closed.
	ErrClosed = errors.New("node closed")

	errNotYet = errors.New("the node has not been made yet")
)

const (
	spanKeep = "node.keep"
	spanSet  = "node.set"
)

// A Node keeps one ZooKeeper node in place until Close. It is safe for many goroutines.
type Node struct {
	client    *framework.Client
	requested string
	mode      mode
	wake      chan struct{} // there is new data
	closing   chan struct{}
	done      chan struct{} // the keeper has stopped
	leftover  error         // why the node could not be deleted; set before done

	mu      sync.Mutex
	path    string
	session *framework.Session // the keeper's latest
	wanted  *update
	tried   int   // the number of the newest update that has an outcome
	err     error // nil while the node is in place
	final   bool  // err will not change again
	changed chan struct{}
}

// An update is data that the node should have.
type update struct {
	data     []byte
	number   int
	fallback *update // what to go back to if data proves too large
	rejected error
}

// Keep is [Start], and then waits until the node is in place. The context
// bounds this call alone. If it ends while another session has the path, the
// error is also [ErrTaken]. A persistent node in the way of an ephemeral one
// gives [framework.ErrNodeExists] at once, as does any refusal its own error.
func Keep(ctx context.Context, c *framework.Client, path string, data []byte, opts ...Option) (_ *Node, err error) {
	ctx, span := telemetry.From(c.Context()).Start(ctx, spanKeep, path, telemetry.Recipe("node", "")...)
	defer func() { telemetry.End(span, err) }()
	if ctx.Err() != nil {
		return nil, failure(path, framework.ContextError(ctx))
	}
	n, err := Start(c, path, data, opts...)
	if err != nil {
		return nil, err
	}
	if err := n.Wait(ctx); err != nil {
		n.stop(ctx)
		return nil, err
	}
	return n, nil
}

// Start returns at once and makes the node in the background, for a service
// that must start while ZooKeeper is down. It fails only for a bad argument.
func Start(c *framework.Client, path string, data []byte, opts ...Option) (*Node, error) {
	m, err := newMode(path, opts)
	if err != nil {
		return nil, failure(path, err)
	}
	n := &Node{
		client: c, requested: path, mode: m, path: path, err: errNotYet,
		wanted: &update{data: bytes.Clone(data), number: 1},
		wake:   make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}), changed: make(chan struct{}),
	}
	go (&keeper{Node: n}).run()
	return n, nil
}

func failure(path string, err error) error {
	if err == nil {
		return nil
	}
	return &framework.Error{Op: "keep", Path: path, Err: err}
}

// Path is the node's, with its latest number if it is [Sequential].
func (n *Node) Path() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.path
}

// Err is nil while the node is in place as far as the client knows, and
// otherwise says why it is not, as with [ErrTaken] or [framework.ErrSessionLost].
func (n *Node) Err() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return failure(n.requested, n.err)
}

// Wait returns once the node is in place. It waits out an outage and another
// session's node. A refusal by the server it returns, though the Node goes on trying.
func (n *Node) Wait(ctx context.Context) error {
	return n.await(ctx, func() (bool, error) { return !passing(n.err), n.err })
}

// passing reports whether time alone will mend err.
func passing(err error) bool {
	return errors.Is(err, errNotYet) || errors.Is(err, ErrTaken) ||
		errors.Is(err, framework.ErrSessionLost) || errors.Is(err, framework.ErrReadOnly)
}

// Set replaces the data, now and in every restoration, and waits until the
// server has it. Data that is [framework.ErrTooLarge] is dropped. After any
// other error the Node still writes the data as soon as it can.
func (n *Node) Set(ctx context.Context, data []byte) (err error) {
	ctx, span := telemetry.From(n.client.Context()).Start(ctx, spanSet, n.requested, telemetry.Recipe("node", "")...)
	defer func() { telemetry.End(span, err) }()
	u := &update{data: bytes.Clone(data)}
	n.mu.Lock()
	u.number, u.fallback = max(n.wanted.number, n.tried)+1, n.wanted
	n.wanted = u
	n.mu.Unlock()
	select {
	case n.wake <- struct{}{}:
	default:
	}
	return n.await(ctx, func() (bool, error) {
		if u.rejected != nil {
			return true, u.rejected
		}
		return n.tried >= u.number || errors.Is(n.err, ErrTaken), n.err
	})
}

// await calls settled, under the lock, after each of the keeper's reports.
func (n *Node) await(ctx context.Context, settled func() (bool, error)) error {
	for {
		n.mu.Lock()
		ok, err := settled()
		ok, changed := ok || n.final, n.changed
		n.mu.Unlock()
		if ok {
			return failure(n.requested, err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if !n.client.State().IsConnected() {
				err = framework.ErrConnectionLost
			}
			if err == nil {
				return failure(n.requested, framework.ContextError(ctx))
			}
			return failure(n.requested, fmt.Errorf("%w: %w", framework.ContextError(ctx), err))
		}
	}
}

// report tells those who wait how the node stands, after an attempt to give it u, if any.
func (n *Node) report(u *update, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.final {
		return
	}
	switch {
	case u == nil:
	case errors.Is(err, framework.ErrTooLarge) && u.fallback != nil:
		// Kept, this data would stop the node from ever being restored.
		u.rejected, err = err, n.err
		for n.wanted.rejected != nil {
			n.wanted = n.wanted.fallback
		}
	case err == nil:
		u.fallback = nil
		fallthrough
	default:
		n.tried = max(n.tried, u.number)
	}
	n.err, n.final = err, errors.Is(err, ErrClosed) || errors.Is(err, framework.ErrClosed)
	close(n.changed)
	n.changed = make(chan struct{})
}

// Close stops restoring the node, and deletes it if it is still this Node's.
// During an outage it returns promptly, and the client finishes the delete. The
// one error is the server's refusal of that. Close may be called again.
func (n *Node) Close() error {
	n.stop(context.Background())
	select {
	case <-n.done:
		return n.leftover
	default:
		return nil
	}
}

// stop tells the keeper to finish, and waits while that promises to be brief.
func (n *Node) stop(ctx context.Context) {
	n.report(nil, ErrClosed)
	n.mu.Lock()
	if !n.closed() {
		close(n.closing)
	}
	s := n.session
	n.mu.Unlock()
	if s == nil {
		return
	}
	_ = s.CleanUp(func(ctx context.Context) error {
		select {
		case <-n.done:
		case <-ctx.Done():
		}
		return nil
	}).Wait(ctx)
}

func (n *Node) closed() bool {
	select {
	case <-n.closing:
		return true
	default:
		return false
	}
}
