package lock

import (
	"context"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/line"
)

var (
	// ErrBusy means that a try found the lock taken, or that [MaxWait] ran out.
	ErrBusy = framework.ErrBusy
	// ErrMixed means that a [Herd] and another kind of lock are used on one path.
	ErrMixed = line.ErrMixed
	// ErrExhausted means that 2³¹ contenders have passed through the lock's
	// folder without it ever being removed, so their order can no longer be told.
	ErrExhausted = line.ErrExhausted
)

// A Contender holds a lock or waits for it. It has these fields:
//
//	Node      string    // its node's name
//	Data      []byte    // from WithData
//	Holds     bool      // whether nobody is in its way
//	Shared    bool      // whether it is a reader
//	SessionID int64     // of its client
//	Token     int64     // its fence's
//	Since     time.Time // when it arrived, by the server's clock
type Contender = line.Contender

// locker is the shape that all locks share.
type locker struct {
	settings settings
	acquire  func(ctx context.Context, set settings) (*framework.Hold, error)
}

// Do runs fn under the lock, and releases it when fn has returned or panicked.
// The context given to fn ends with the hold or with ctx. The error is
// [framework.ErrHoldLost] only if fn ran and the hold ended first.
func (l *locker) Do(ctx context.Context, fn func(ctx context.Context, fence framework.Fence) error, opts ...Option) error {
	hold, err := l.Acquire(ctx, opts...)
	if err != nil {
		return err
	}
	return hold.Do(ctx, fn)
}

// Acquire waits for the lock. The context bounds the wait alone: release the hold when done.
func (l *locker) Acquire(ctx context.Context, opts ...Option) (*framework.Hold, error) {
	set := l.settings.with(opts)
	if set.bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, set.maxWait, ErrBusy)
		defer cancel()
	}
	return l.acquire(ctx, set)
}

// TryAcquire is Acquire, but gives [ErrBusy] instead of waiting for another
// holder. It does wait for a connection.
func (l *locker) TryAcquire(ctx context.Context, opts ...Option) (*framework.Hold, error) {
	return l.Acquire(ctx, try(opts)...)
}

// A waitFunc is a lock's algorithm, within one session.
type waitFunc func(ctx context.Context, s *framework.Session, set settings) (framework.Grant, error)

func newLocker(c *framework.Client, kind, path string, opts []Option, wait waitFunc) locker {
	return locker{settings{}.with(opts), func(ctx context.Context, set settings) (*framework.Hold, error) {
		return c.Contend(ctx, framework.Claim{
			Kind: kind, Path: path, Name: set.name,
			Wait: func(ctx context.Context, s *framework.Session) (framework.Grant, error) { return wait(ctx, s, set) },
		})
	}}
}

func (s settings) request(path string, kind line.Kind) line.Request {
	return line.Request{Path: path, Kind: kind, Data: s.data, Try: s.try, Kazoo: s.kazoo, Trace: s.trace}
}

// inLine is the algorithm of every lock that just waits its turn.
func inLine(path string, kind line.Kind) waitFunc {
	return func(ctx context.Context, s *framework.Session, set settings) (framework.Grant, error) {
		return set.request(path, kind).Claim(ctx, s)
	}
}

// folder is a lock whose contenders stand in one line.
type folder struct {
	client *framework.Client
	path   string
}

// Contenders returns who holds the lock and who waits, first come first.
func (f folder) Contenders(ctx context.Context) ([]Contender, error) {
	return line.Contenders(ctx, f.client, f.path)
}
