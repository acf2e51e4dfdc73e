package leader

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/line"
)

// ErrNoLeader means that nobody stands in the election.
var ErrNoLeader = errors.New("no leader")

// A Candidate leads an election, or waits to.
type Candidate struct {
	ID        string
	SessionID int64     // of its client
	Token     int64     // its fence's, which rises from each term to the next
	Since     time.Time // when it began to stand, by the server's clock
}

func candidate(c line.Contender) Candidate {
	return Candidate{ID: string(c.Data), SessionID: c.SessionID, Token: c.Token, Since: c.Since}
}

// Status is who leads an election, if anybody does.
type Status struct {
	Leader Candidate // zero if Vacant
	Vacant bool
}

// An Observer reads an election of either form, and never writes. What it
// reports may be out of date, so use it to find the leader, and never to decide
// that this process leads.
type Observer struct {
	client *framework.Client
	path   string
}

// NewObserver returns an observer of the election at path. It sends no request.
func NewObserver(c *framework.Client, path string) *Observer { return &Observer{c, path} }

// Candidates returns the leader, then its successors in order.
func (o *Observer) Candidates(ctx context.Context) ([]Candidate, error) {
	contenders, err := line.Contenders(ctx, o.client, o.path)
	var candidates []Candidate
	for _, contender := range contenders {
		candidates = append(candidates, candidate(contender))
	}
	return candidates, err
}

// Leader returns the present leader, or [ErrNoLeader].
func (o *Observer) Leader(ctx context.Context) (Candidate, error) {
	candidates, err := o.Candidates(ctx)
	if err != nil {
		return Candidate{}, err
	}
	if len(candidates) == 0 {
		return Candidate{}, &framework.Error{Op: "find leader", Path: o.path, Err: ErrNoLeader}
	}
	return candidates[0], nil
}

// Follow yields the present status and then each change, until ctx ends. It is
// silent during an outage and catches up afterwards; a slow reader skips terms
// that are over. A failure, such as [framework.ErrClosed], is the last pair.
func (o *Observer) Follow(ctx context.Context) iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		var last *Status
		follow := func(ctx context.Context, s *framework.Session) error {
			w := s.NewWatcher()
			defer w.Close()
			for {
				status, err := o.watch(ctx, s, w)
				if err != nil {
					return err
				}
				if last == nil || status != *last {
					if last = &status; !yield(status, nil) {
						return nil
					}
				}
				if _, err := w.Next(ctx); err != nil {
					return err
				}
			}
		}
		err := framework.ValidatePath(o.path)
		if err == nil {
			err = o.client.InSession(telemetry.Quiet(ctx), follow)
		}
		if err != nil && ctx.Err() == nil {
			yield(Status{}, &framework.Error{Op: "follow leader", Path: o.path, Err: err})
		}
	}
}

// watch reads the status, and has w watch for its change. While there is a
// leader that is its node alone, so other candidates come and go unnoticed.
func (o *Observer) watch(ctx context.Context, s *framework.Session, w *framework.Watcher) (Status, error) {
	for {
		children, _, err := w.Children(ctx, o.path)
		if errors.Is(err, framework.ErrNoNode) {
			var made bool
			if made, _, err = w.Exists(ctx, o.path); made {
				continue
			}
		}
		names := line.Order(children)
		if err != nil || len(names) == 0 {
			return Status{Vacant: true}, err
		}
		w.Forget(o.path)
		node := framework.Result{Path: framework.Join(o.path, names[0].Node)}
		if node.Data, node.Stat, err = w.Get(ctx, node.Path); !errors.Is(err, framework.ErrNoNode) {
			return Status{Leader: candidate(line.Describe(node))}, err
		}
	}
}
