package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/codec"
	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/internal/line"
	"github.com/docent-go/docent/retry"
)

// afterFailure paces an item whose work, or whose lock, keeps failing.
var afterFailure = retry.Forever(100*time.Millisecond, 10*time.Second)

// steadyTerm is how long work must have lasted for its failure to count as a first.
const steadyTerm = time.Minute

// A Partitioner is one member among several that share a set of items. It is
// the counterpart of kazoo's SetPartitioner, but cannot share a path with it.
type Partitioner struct {
	client   *framework.Client
	path, id string
	name     string
	offer    atomic.Pointer[[]string] // the items' node names, sorted
	stale    chan struct{}            // the member's node may lack the offer
}

// An Option changes a [Partitioner].
type Option func(*Partitioner)

// WithName labels the partitioner's metrics. Use a short, fixed name.
func WithName(name string) Option { return func(p *Partitioner) { p.name = name } }

// NewPartitioner returns the member id of the partition at path, which offers
// to work on items. The id and the items may be any text. It sends no request,
// and a bad argument is an error from Run.
//
// Members need not offer the same items: each item goes to one that offers it.
func NewPartitioner(c *framework.Client, path, id string, items []string, opts ...Option) *Partitioner {
	p := &Partitioner{client: c, path: path, id: id, stale: make(chan struct{}, 1)}
	for _, opt := range opts {
		opt(p)
	}
	p.store(items)
	return p
}

// SetItems replaces the items that this member offers. It does not wait.
func (p *Partitioner) SetItems(items []string) {
	p.store(items)
	p.republish()
}

func (p *Partitioner) store(items []string) {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = framework.Escape(item)
	}
	slices.Sort(names)
	p.offer.Store(new(slices.Compact(names)))
}

func (p *Partitioner) republish() {
	select {
	case p.stale <- struct{}{}:
	default:
	}
}

// offerCodec puts one name on each line. An escaped name is never empty and has no line break.
var offerCodec = codec.New(
	func(names []string) ([]byte, error) { return []byte(strings.Join(names, "\n")), nil },
	func(data []byte) ([]string, error) {
		return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' }), nil
	},
)

// Work is what a member does with an item while it has it. It must return soon
// after ctx ends: the item's next member waits for that.
type Work func(ctx context.Context, item string, fence framework.Fence) error

// Run joins the partition, and calls work in a goroutine of its own for each
// item that this member is given. If work fails, Run logs the error and calls it
// again after a pause. If it returns nil, the member keeps the item, idle.
//
// Run returns when ctx ends, when the client shuts down ([framework.ErrClosed])
// or on an error marked [retry.Permanent], once all its work has returned. While
// another session has the same id, it stands by.
func (p *Partitioner) Run(ctx context.Context, work Work) error {
	err := framework.ValidatePath(p.path)
	if err == nil && work == nil {
		err = fmt.Errorf("%w: the work is nil", framework.ErrInvalidArgument)
	}
	if err != nil {
		return &framework.Error{Op: "partition", Path: p.path, Err: err}
	}
	running, stop := context.WithCancelCause(ctx)
	r := &run{Partitioner: p, work: work, stop: stop, workers: make(map[string]*worker)}
	r.tasks.Go(func() {
		select {
		case <-p.client.ShuttingDown():
			stop(framework.ErrClosed)
		case <-running.Done():
		}
	})
	stop(r.follow(running))
	r.tasks.Wait()
	if ctx.Err() != nil {
		return framework.ContextError(ctx)
	}
	return context.Cause(running)
}

// A run is one call of Run.
type run struct {
	*Partitioner
	work    Work
	stop    context.CancelCauseFunc
	tasks   sync.WaitGroup
	workers map[string]*worker
}

// A worker wants one item, from when it is assigned here until it no longer is.
type worker struct {
	dismiss context.CancelFunc // nil once called
	done    chan struct{}
}

// follow keeps the workers in step with the group, and returns why it stopped.
func (r *run) follow(ctx context.Context) error {
	member, err := Join(ctx, r.client, framework.Join(r.path, "members"), r.id, *r.offer.Load(), offerCodec)
	if err != nil {
		return err
	}
	defer member.Close()
	r.tasks.Go(func() { r.publish(ctx, member) })
	for peers := range member.Changes(ctx) {
		r.adjust(ctx, r.share(peers))
	}
	return framework.ErrClosed
}

// publish tells the others of a new offer. Ours takes effect when it shows in the view, as theirs do.
func (r *run) publish(ctx context.Context, member *Member[[]string]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.stale:
		}
		// After any other error the node gets the offer as soon as it can.
		if err := member.Set(ctx, *r.offer.Load()); errors.Is(err, framework.ErrTooLarge) {
			r.stop(err)
		}
	}
}

// share returns the items that fall to this member.
func (r *run) share(peers []Peer[[]string]) map[string]bool {
	offer, offers := *r.offer.Load(), make(map[string][]string, len(peers))
	for _, peer := range peers {
		offers[peer.ID] = peer.Payload
		switch {
		case peer.ID != r.id:
		case peer.SessionID != r.client.SessionID():
			return nil // Our id is another session's.
		case !slices.Equal(peer.Payload, offer):
			r.republish()
		}
	}
	share := make(map[string]bool)
	owners := assign(offers)
	for _, item := range offer {
		if owners[item] == r.id {
			share[item] = true
		}
	}
	return share
}

func (r *run) adjust(ctx context.Context, share map[string]bool) {
	for item, w := range r.workers {
		if !share[item] && w.dismiss != nil {
			w.dismiss()
			w.dismiss = nil
		}
		select {
		case <-w.done:
			delete(r.workers, item)
		default:
		}
	}
	for item := range share {
		last := r.workers[item]
		if last != nil && last.dismiss != nil {
			continue
		}
		wanted, dismiss := context.WithCancel(ctx)
		w := &worker{dismiss: dismiss, done: make(chan struct{})}
		r.workers[item] = w
		r.tasks.Go(func() {
			defer close(w.done)
			if last != nil {
				<-last.done // If its session was lost, the lock would not keep us apart.
			}
			r.serve(wanted, item)
		})
	}
}

// serve holds one item, term after term, until ctx ends.
func (r *run) serve(ctx context.Context, name string) {
	path := framework.Join(framework.Join(r.path, "items"), name)
	request := line.Request{Path: path, Data: []byte(r.id)}
	claim := framework.Claim{Kind: "partition", Path: path, Name: r.name, Term: true, Wait: request.Claim}
	pauses := afterFailure.NewBackOff()
	for ctx.Err() == nil {
		hold, err := r.client.Contend(ctx, claim)
		began := time.Now()
		if err == nil {
			err = hold.Do(ctx, func(ctx context.Context, fence framework.Fence) error {
				err := r.work(ctx, framework.Unescape(name), fence)
				if err == nil {
					<-ctx.Done()
				}
				return err
			})
		}
		if time.Since(began) > steadyTerm {
			pauses.Reset()
		}
		switch {
		case retry.IsPermanent(err):
			r.stop(err)
		case ctx.Err() == nil && !errors.Is(err, framework.ErrClosed):
			r.client.Logger().Warn("work on an item has ended; will take it up again", "path", path, "error", err)
		}
		_ = retry.Sleep(ctx, pauses.NextBackOff()) // The loop looks at ctx.
	}
}
