package lock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// Lease is a right that lasts a set time, whatever becomes of the process that
// took it: "at most one run an hour". Its time is kept by ZooKeeper's clock, so
// the clocks of its users do not matter. It shares a path with kazoo's
// NonBlockingLease.
type Lease struct {
	guard    *Mutex
	holder   string
	duration time.Duration
}

// A Term is one holder's time with a [Lease].
type Term struct {
	Holder string
	End    time.Time // by the server's clock; Take's and Renew's can be a round trip early
	// Deadline is End by this process's clock, erring early. Only the call that began the term sets it.
	Deadline time.Time
	Token    int64 // rises from each term to the next
}

const (
	spanLeaseTake    = "lease.take"
	spanLeaseRenew   = "lease.renew"
	spanLeaseRelease = "lease.release"
)

// NewLease returns the lease at path, which holder can take for d at a time. Give
// each process a holder name of its own. It sends no request.
func NewLease(c *framework.Client, path, holder string, d time.Duration, opts ...Option) *Lease {
	guard := newMutex(c, "lease", path, opts)
	guard.settings.kazoo = true
	return &Lease{guard, holder, d}
}

// Take begins a term, or gives [ErrBusy] while one is running, even this
// holder's own. It settles a lost reply by itself, so the error is
// [framework.ErrUnknownOutcome] only if ctx ends or the client closes first.
func (l *Lease) Take(ctx context.Context) (Term, error) { return l.begin(ctx, spanLeaseTake) }

// Renew is Take, but also replaces a running term of the same holder, as kazoo does.
func (l *Lease) Renew(ctx context.Context) (Term, error) { return l.begin(ctx, spanLeaseRenew) }

// Release ends term early, so that a failed run can be tried again. If another
// term has replaced it, nothing happens.
func (l *Lease) Release(ctx context.Context, term Term) error {
	return l.guarded(ctx, spanLeaseRelease, func(ctx context.Context, s *framework.Session, fence framework.Fence) error {
		exists, stat, err := s.Exists(ctx, l.node())
		if !exists || stat.Czxid != term.Token {
			return err
		}
		return errs.ExceptMissing(s.Delete(ctx, l.node(), fence))
	})
}

// Latest returns the newest term, which may have ended. ok is false if there is none.
func (l *Lease) Latest(ctx context.Context) (term Term, ok bool, err error) {
	data, stat, err := l.guard.client.Get(ctx, l.node())
	if err != nil {
		return Term{}, false, errs.ExceptMissing(err)
	}
	if term, _, err = decodeTerm(data, stat); err != nil {
		return Term{}, false, &framework.Error{Op: "read lease", Path: l.guard.path, Err: err}
	}
	return term, true, nil
}

func (l *Lease) node() string { return framework.Join(l.guard.path, "lease_holder") }

func (l *Lease) begin(ctx context.Context, span string) (Term, error) {
	var term Term
	call := framework.NewID()
	err := l.guarded(ctx, span, func(ctx context.Context, s *framework.Session, fence framework.Fence) error {
		now, err := l.readClock(ctx, s)
		if err != nil {
			return err
		}
		steps := []framework.Op{fence.Check()}
		data, stat, err := s.Get(ctx, l.node())
		if errs.ExceptMissing(err) != nil {
			return err
		}
		if err == nil {
			last, madeBy, err := decodeTerm(data, stat)
			switch running := now.server.Before(last.End); {
			case err != nil:
				return err
			case running && madeBy == call:
				term = now.withDeadline(last) // An earlier try was applied.
				return nil
			case running && (span != spanLeaseRenew || last.Holder != l.holder):
				return fmt.Errorf("%w for %s more", ErrBusy, last.End.Sub(now.server))
			}
			steps = append(steps, framework.DeleteOp(l.node(), framework.IfVersion(stat.Version)))
		}
		results, err := s.Txn(ctx, append(steps, framework.CreateOp(l.node(), l.encodeTerm(now.server, call)))...)
		if err == nil {
			term = now.withDeadline(Term{Holder: l.holder, End: now.server.Add(l.duration).UTC(), Token: results[len(steps)].Stat.Czxid})
		}
		return err
	})
	return term, err
}

// A clockReading is the server's time, and ours from no later.
type clockReading struct{ server, local time.Time }

// readClock makes a node to see its creation time. That of the guard's node is
// from before the wait.
func (l *Lease) readClock(ctx context.Context, s *framework.Session) (clockReading, error) {
	local := time.Now()
	results, err := s.Pipeline(ctx, framework.CreateOp(framework.Join(l.guard.path, "clock"), nil, framework.Ephemeral(), framework.Protected()))
	if err == nil {
		err = results[0].Err
	}
	if err != nil {
		return clockReading{}, err
	}
	s.Discard(results[0].Path)
	return clockReading{time.UnixMilli(results[0].Stat.Ctime), local}, nil
}

func (now clockReading) withDeadline(term Term) Term {
	// The server rounds its time down to a millisecond.
	term.Deadline = now.local.Add(term.End.Sub(now.server) - time.Millisecond)
	return term
}

// guarded runs fn under the guard, and again whenever a lost reply, hold or
// session leaves its outcome open. A fenced write cannot land after the next try has the guard.
func (l *Lease) guarded(ctx context.Context, span string, fn func(context.Context, *framework.Session, framework.Fence) error) error {
	return l.guard.traced(ctx, span, l.guard.path, func(ctx context.Context) error {
		if err := l.validate(); err != nil {
			return err
		}
		return l.untilSettled(ctx, fn)
	})
}

func (l *Lease) untilSettled(ctx context.Context, fn func(context.Context, *framework.Session, framework.Fence) error) error {
	for unknown := false; ; {
		hold, err := l.guard.Acquire(ctx)
		if err == nil {
			var s *framework.Session
			if s, err = l.guard.client.Session(ctx); err == nil {
				err = fn(ctx, s, hold.Fence())
			}
			_ = hold.ReleaseContext(ctx) // The fence has decided what counts.
			if err == nil || errors.Is(err, ErrBusy) {
				return err
			}
		}
		lostReply := errors.Is(err, framework.ErrUnknownOutcome)
		unknown = unknown || lostReply
		switch {
		case lostReply, errors.Is(err, framework.ErrHoldLost), errors.Is(err, framework.ErrSessionLost):
		case unknown:
			return fmt.Errorf("%w: %w", framework.ErrUnknownOutcome, err)
		default:
			return err
		}
	}
}

func (l *Lease) validate() error {
	switch {
	case l.holder == "" || !utf8.ValidString(l.holder):
		return fmt.Errorf("%w: a lease's holder needs a name, in UTF-8", framework.ErrInvalidArgument)
	case l.duration < time.Millisecond:
		return fmt.Errorf("%w: a lease must last a millisecond or more, not %s", framework.ErrInvalidArgument, l.duration)
	}
	return nil
}

// termRecord is kazoo's record, with two fields that kazoo passes over.
type termRecord struct {
	Version int    `json:"version"`
	Holder  string `json:"holder"`
	End     string `json:"end"` // in whole seconds, rounded up
	// Duration counts from the node's creation, and stands in for End.
	Duration time.Duration `json:"duration_ns,omitempty"`
	Call     string        `json:"call,omitempty"` // tells a caller its own write
}

const termEndLayout = "2006-01-02T15:04:05"

func (l *Lease) encodeTerm(now time.Time, call string) []byte {
	end := now.Add(l.duration).Add(time.Second).UTC().Format(termEndLayout)
	data, _ := json.Marshal(termRecord{1, l.holder, end, l.duration, call}) //nolint:errchkjson // Text and numbers always encode.
	return data
}

func decodeTerm(data []byte, stat framework.Stat) (term Term, call string, err error) {
	var record termRecord
	malformed := json.Unmarshal(data, &record)
	end, err := time.Parse(termEndLayout, record.End)
	if malformed != nil || err != nil || record.Version != 1 {
		return Term{}, "", errors.New("lease_holder is not a lease record of version 1")
	}
	if record.Duration > 0 {
		end = time.UnixMilli(stat.Ctime).Add(record.Duration).UTC()
	}
	return Term{Holder: record.Holder, End: end, Token: stat.Czxid}, record.Call, nil
}
