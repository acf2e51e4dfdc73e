// Package retry says how often, and how far apart, a client tries again after
// a connection fault. It is the counterpart of Curator's RetryPolicy.
//
//	c, err := framework.Connect(ctx, servers, framework.WithRetry(retry.NTimes(3, time.Second)))
//
// A call's context bounds every policy, pauses included. A policy never causes
// a write to be applied twice: the client decides what is safe to send again.
//
// A pause shorter than a millisecond counts as one, so that no policy spins,
// and a negative count or limit counts as zero.
//
// Elections and partitioners call your function again after it fails. To stop
// them instead, mark its error with [Permanent].
package retry

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const minPause = time.Millisecond

// A Policy is a value that goroutines can share. A BackOff is not, so each
// operation takes a new one.
type Policy interface {
	// NewBackOff returns the pauses for one operation, which starts now.
	NewBackOff() backoff.BackOff
}

type policyFunc func() backoff.BackOff

func (f policyFunc) NewBackOff() backoff.BackOff { return f() }

// Default is Exponential from 50 ms to 2 s, with 25 retries: long enough to
// outlast the default session timeout.
func Default() Policy {
	return Exponential(50*time.Millisecond, 2*time.Second, 25)
}

// Exponential pauses as Forever does, and gives up after that many retries.
func Exponential(base, maxPause time.Duration, retries int) Policy {
	return limited(Forever(base, maxPause), retries)
}

// Forever never gives up. Its ceiling starts at base and doubles up to
// maxPause. Each pause is random, between half the ceiling and all of it, so
// that clients who failed together do not return together.
func Forever(base, maxPause time.Duration) Policy {
	maxPause = max(maxPause, minPause)
	base = min(max(base, minPause), maxPause)
	return policyFunc(func() backoff.BackOff {
		// The library's jitter is centred on the interval, and would pass maxPause.
		return jittered{backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(base),
			backoff.WithMaxInterval(maxPause),
			backoff.WithMultiplier(2),
			backoff.WithRandomizationFactor(0),
			backoff.WithMaxElapsedTime(0),
		)}
	})
}

type jittered struct{ backoff.BackOff }

func (j jittered) NextBackOff() time.Duration {
	ceiling := j.BackOff.NextBackOff()
	return max(ceiling-rand.N(ceiling/2), minPause)
}

// NTimes retries n times, with the same pause before each.
func NTimes(n int, pause time.Duration) Policy {
	return limited(policyFunc(func() backoff.BackOff {
		return backoff.NewConstantBackOff(max(pause, minPause))
	}), n)
}

// UntilElapsed retries with the same pause each time, for as long as the retry
// would start within limit of the operation's start.
func UntilElapsed(limit, pause time.Duration) Policy {
	if limit <= 0 {
		return Never() // The library reads zero as no limit.
	}
	return policyFunc(func() backoff.BackOff {
		return backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(max(pause, minPause)),
			backoff.WithMaxInterval(max(pause, minPause)),
			backoff.WithMultiplier(1),
			backoff.WithRandomizationFactor(0),
			backoff.WithMaxElapsedTime(limit),
		)
	})
}

// Never makes one attempt only.
func Never() Policy {
	return policyFunc(func() backoff.BackOff { return &backoff.StopBackOff{} })
}

func limited(p Policy, retries int) Policy {
	return policyFunc(func() backoff.BackOff {
		return backoff.WithMaxRetries(p.NewBackOff(), uint64(max(retries, 0)))
	})
}

// Permanent marks err as one that trying again cannot mend. The result matches
// err under errors.Is. Permanent(nil) is nil.
func Permanent(err error) error {
	return backoff.Permanent(err)
}

// IsPermanent reports whether err, or an error that it wraps, came from Permanent.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[*backoff.PermanentError](err)
	return ok
}

// Sleep waits for d, or returns ctx.Err() as soon as ctx has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
