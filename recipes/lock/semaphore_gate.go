package lock

import (
	"context"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/line"
)

// A turn is one pass through a semaphore's gate. A session's callers gather in
// it until it has the gate, and it keeps the gate until each has been served or
// has left. Later callers wait for another turn, behind other clients.
type turn struct {
	pool    *pool
	cancel  context.CancelFunc
	members int // guarded by the pool's lock

	begun chan struct{} // closed when the rest is set
	gate  *line.Place
	err   error
	alone bool
}

func (p *pool) joinTurn() *turn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gathering == nil {
		// No one member's context may end the wait of the others.
		ctx, cancel := context.WithCancel(p.session.Context())
		t := &turn{pool: p, cancel: cancel, begun: make(chan struct{})}
		p.gathering = t
		p.session.Go(func(context.Context) { t.queue(ctx) })
	}
	p.gathering.members++
	return p.gathering
}

func (t *turn) queue(ctx context.Context) {
	defer close(t.begun)
	p := t.pool
	t.gate, t.err = line.Request{Path: framework.Join(p.path, "locks"), Kind: line.Mutex}.Wait(ctx, p.session)
	p.mu.Lock()
	defer p.mu.Unlock()
	t.stopGathering()
	t.alone = t.members == 1
}

func (t *turn) stopGathering() {
	if t.pool.gathering == t {
		t.pool.gathering = nil
	}
}

func (t *turn) wait(ctx context.Context) error {
	select {
	case <-t.begun:
		return t.err
	case <-ctx.Done():
		return framework.ContextError(ctx)
	}
}

// leave ends the turn with its last member.
func (t *turn) leave() {
	t.pool.mu.Lock()
	t.members--
	last := t.members == 0
	if last {
		t.stopGathering()
	}
	t.pool.mu.Unlock()
	if last {
		t.cancel()
		if <-t.begun; t.gate != nil {
			t.gate.Leave()
		}
	}
}
