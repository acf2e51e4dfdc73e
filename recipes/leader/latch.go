package leader

import (
	"context"
	"errors"
	"sync"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/line"
	"github.com/docent-go/docent/retry"
)

// ErrClosed means that [Latch.Close] has been called.
var ErrClosed = errors.New("latch closed")

// A Latch stands for election in the background, again after every lost term,
// until it is closed or its client shuts down. Curator calls it LeaderLatch. It
// is safe for many goroutines.
type Latch struct {
	Observer
	election *Election
	stop     context.CancelCauseFunc
	done     chan struct{}
	err      error // why it stopped; set before done is closed

	mu      sync.Mutex
	fence   framework.Fence // of the latest term
	elected chan struct{}   // closed and replaced when a term begins
}

// NewLatch starts standing at path, where others will know this candidate by
// id. It returns at once, even without a connection. What keeps it from
// standing, such as a bad path, comes from Await, Err and Close, and is logged.
func NewLatch(c *framework.Client, path, id string, opts ...Option) *Latch {
	election := newElection(c, "latch", line.Request{Path: path, Kind: line.Latch, Data: []byte(id)}, opts)
	ctx, stop := context.WithCancelCause(context.Background())
	l := &Latch{Observer: election.Observer, election: election, stop: stop, done: make(chan struct{}), elected: make(chan struct{})}
	if err := framework.ValidatePath(path); err != nil {
		l.finish(election.failure(err))
		return l
	}
	go func() { l.finish(election.Run(ctx, l.serve)) }()
	return l
}

func (l *Latch) serve(ctx context.Context, fence framework.Fence) error {
	l.mu.Lock()
	l.fence = fence
	close(l.elected)
	l.elected = make(chan struct{})
	l.mu.Unlock()
	select {
	case <-ctx.Done():
		return nil
	case <-l.client.ShuttingDown():
		return retry.Permanent(l.election.failure(framework.ErrClosed))
	}
}

func (l *Latch) finish(err error) {
	if l.err = err; !isOrderly(err) {
		l.client.Logger().Error("the latch has stopped standing", "error", err)
	}
	close(l.done)
}

func isOrderly(err error) bool {
	return errors.Is(err, ErrClosed) || errors.Is(err, framework.ErrClosed)
}

func (l *Latch) latest() (framework.Fence, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fence, l.elected
}

// IsLeader reports whether the latch leads just now, without a request. It
// turns false before another can be elected. Work that takes time should run
// under [Latch.Fence] instead.
func (l *Latch) IsLeader() bool {
	_, leads := l.Fence()
	return leads
}

// Fence returns the present term's fence, whose context ends with the term.
// When the latch does not lead, the fence refuses every write.
func (l *Latch) Fence() (fence framework.Fence, leads bool) {
	fence, _ = l.latest()
	return fence, fence.Err() == nil
}

// Await waits until the latch leads, and returns the term's fence. The context
// bounds the wait alone. If the latch has stopped, the error is [Latch.Err].
func (l *Latch) Await(ctx context.Context) (framework.Fence, error) {
	for {
		fence, elected := l.latest()
		if fence.Err() == nil {
			return fence, nil
		}
		select {
		case <-elected:
		case <-l.done:
			return framework.Fence{}, l.err
		case <-ctx.Done():
			return framework.Fence{}, &framework.Error{Op: "await latch", Path: l.path, Err: framework.ContextError(ctx)}
		}
	}
}

// Resign ends the present term, if there is one. The latch then stands again
// behind the others.
func (l *Latch) Resign() {
	if fence, leads := l.Fence(); leads {
		l.election.Resign()
		<-fence.Context().Done()
	}
}

// Err is nil while the latch stands or leads. Then it is [ErrClosed],
// [framework.ErrClosed], or whatever kept it from standing.
func (l *Latch) Err() error {
	select {
	case <-l.done:
		return l.err
	default:
		return nil
	}
}

// Close withdraws for good, and returns the failure that had stopped the latch,
// if any. During an outage it returns promptly, and the client finishes the
// delete. It may be called twice.
func (l *Latch) Close() error {
	l.stop(ErrClosed)
	if <-l.done; isOrderly(l.err) {
		return nil
	}
	return l.err
}
