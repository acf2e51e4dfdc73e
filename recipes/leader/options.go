package leader

import (
	"time"

	"github.com/docent-go/docent/retry"
)

// An Option configures an [Election] or a [Latch].
type Option func(*settings)

type settings struct {
	name  string
	retry retry.Policy
}

func newSettings(opts []Option) settings {
	s := settings{retry: retry.Forever(100*time.Millisecond, 10*time.Second)}
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// WithName labels the election's spans and metrics. Use a few fixed names, never an id.
func WithName(name string) Option { return func(s *settings) { s.name = name } }

// WithRetry sets the pauses before a candidate that has failed stands again.
// By default they grow from 100 ms to 10 s, and never run out. If they do, the
// last failure is final. A term that lasts a minute starts them afresh.
func WithRetry(policy retry.Policy) Option { return func(s *settings) { s.retry = policy } }
