package lock

import (
	"fmt"
	"slices"
	"time"

	"github.com/docent-go/docent/framework"
)

// An Option goes to a lock's constructor, or to a single call.
type Option func(*settings)

type settings struct {
	data    []byte
	name    string
	maxWait time.Duration
	bounded bool // by maxWait
	try     bool
	kazoo   bool
	trace   bool
}

func (s settings) with(opts []Option) settings {
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// MaxWait bounds the wait, and not the work under the lock. Running out gives
// an error that is both [ErrBusy] and [context.DeadlineExceeded]. With no time
// to wait, the call is a TryAcquire.
func MaxWait(d time.Duration) Option {
	return func(s *settings) { s.maxWait, s.bounded, s.try = d, d > 0, d <= 0 }
}

// WithData attaches data to the contender's node, for Contenders to show.
func WithData(data []byte) Option {
	data = slices.Clone(data)
	return func(s *settings) { s.data = data }
}

// WithName labels the lock's spans and metrics. Use a few fixed names, never an id.
func WithName(name string) Option { return func(s *settings) { s.name = name } }

// BesideKazoo makes a mutex safe on a path that unmodified kazoo locks too. Its
// parents are then persistent, and each contender has a second node that kazoo sees.
func BesideKazoo() Option { return func(s *settings) { s.kazoo = true } }

// PropagateTrace adds the contender's W3C trace context to its node's data, and
// links a waiter's span to those of the holder and of the contender before it.
func PropagateTrace() Option { return func(s *settings) { s.trace = true } }

// try makes an Acquire a TryAcquire.
func try(opts []Option) []Option {
	return append(slices.Clip(opts), func(s *settings) { s.try = true })
}

var errKazooMutexOnly = fmt.Errorf("%w: BesideKazoo applies to mutexes alone", framework.ErrInvalidArgument)
