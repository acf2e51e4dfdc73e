package lock

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/telemetry"
	"github.com/docent-go/docent/recipes/internal/errs"
)

// errLeaseDeleted means that somebody deleted a waiter's lease.
var errLeaseDeleted = errors.New("lease deleted")

// A pool is what one session knows of one semaphore. New leases always stand
// behind those in a listing, so a lease's rank can only fall. One listing
// therefore serves all the session's waiters, and the session's own releases
// make room without another.
type pool struct {
	session *framework.Session
	path    string
	watcher *framework.Watcher

	mu        sync.Mutex
	gathering *turn
	index     map[string]int // the place of each lease in the newest listing
	listedAt  int64          // its zxid
	oldest    string         // its first lease
	released  map[string]bool
	waiting   []*bid
	watched   bool // whether the next change to the leases will be told
}

// A bid is one call's leases, from their creation to their release.
type bid struct {
	session *framework.Session
	pool    *pool
	done    func() // with the pool
	nodes   []string
	token   int64
	try     bool
	wake    chan struct{}

	// Guarded by the pool's lock.
	limit int
	rank  int // of its last lease, from 1; zero until a listing has it
	err   error
	// What the first such listing showed, for the span.
	ahead  int
	holder string
}

func openPool(s *framework.Session, path string) (*pool, func()) {
	return framework.Shared(s, path, func() *pool {
		return &pool{session: s, path: path, watcher: s.NewWatcher(), released: make(map[string]bool)}
	})
}

// Close is called when the session's last holder or waiter has left.
func (p *pool) Close() { p.watcher.Close() }

// enter adds a bid, with the listing that followed its creation if there was one.
func (p *pool) enter(b *bid, listing []framework.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.limit = -1 // It needs no watch before it has told its limit.
	p.waiting = append(p.waiting, b)
	for _, result := range listing {
		p.learn(result)
	}
}

// update makes a change under the lock, and wakes the bids that it decides.
func (p *pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if len(p.watcher.Drain()) > 0 {
		p.watched = false
	}
	var freed []int
	for name := range p.released {
		if at, listed := p.index[name]; listed {
			freed = append(freed, at)
		}
	}
	slices.Sort(freed)
	for _, b := range p.waiting {
		p.place(b, freed)
		switch {
		case b.limit < 0:
		case b.decided():
			select {
			case b.wake <- struct{}{}:
			default:
			}
		case !p.watched:
			p.watched = true
			p.session.Go(p.list)
		}
	}
}

// place finds b in the listing. freed are the places that we have given up since.
func (p *pool) place(b *bid, freed []int) {
	if b.err != nil || b.token > p.listedAt {
		return
	}
	arriving := b.rank == 0
	for _, node := range b.nodes {
		at, listed := p.index[nameOf(node)]
		if !listed {
			b.err = errLeaseDeleted
			return
		}
		freedAhead, _ := slices.BinarySearch(freed, at)
		b.rank = at + 1 - freedAhead
	}
	if arriving {
		b.ahead, b.holder = b.rank-len(b.nodes), p.oldest
	}
}

func (p *pool) list(ctx context.Context) {
	results, err := p.session.Pipeline(ctx, framework.ChildrenOp(leaseFolder(p.path)).Watch(p.watcher))
	listing := framework.Result{Err: err}
	if err == nil {
		listing = results[0]
	}
	p.update(func() {
		p.watched = p.watched && listing.Err == nil
		p.learn(listing)
	})
}

func (p *pool) learn(listing framework.Result) {
	if err := errs.ExceptMissing(listing.Err); err != nil {
		for _, b := range p.waiting {
			b.err = err
		}
		return
	}
	if listing.Zxid < p.listedAt {
		return
	}
	p.listedAt, p.index = listing.Zxid, make(map[string]int, len(listing.Children))
	for at, name := range orderLeases(listing.Children) {
		if p.index[name] = at; at == 0 {
			p.oldest = name
		}
	}
	maps.DeleteFunc(p.released, func(name string, _ bool) bool {
		_, listed := p.index[name]
		return !listed
	})
}

func (p *pool) remove(b *bid) {
	p.waiting = slices.DeleteFunc(p.waiting, func(other *bid) bool { return other == b })
}

func (b *bid) fits() bool { return b.rank > 0 && b.rank <= b.limit }

func (b *bid) decided() bool { return b.err != nil || b.fits() || b.try && b.rank > 0 }

// wait returns when the bid is within the limit. It also does the pool's work:
// whichever waiter sees an event applies it for all.
func (b *bid) wait(ctx context.Context, limit *liveLimit) error {
	p := b.pool
	p.update(func() { b.limit = limit.n })
	defer b.describe(ctx)
	for {
		select {
		case <-b.wake:
		case <-limit.changed():
		case <-p.watcher.Ready():
			p.update(func() {})
		case <-b.session.Done():
			return b.session.Err()
		case <-ctx.Done():
			return framework.ContextError(ctx)
		}
		// After the verdict, so that a limit lowered before the room was made counts.
		decided, verdict := b.verdict()
		changed, err := limit.refresh(ctx)
		switch {
		case err != nil:
			return err
		case changed:
			p.update(func() { b.limit = limit.n })
		case decided:
			p.mu.Lock()
			defer p.mu.Unlock()
			p.remove(b)
			return verdict
		}
	}
}

// describe tells the wait's span how many leases were ahead, and the oldest of them.
func (b *bid) describe(ctx context.Context) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		b.pool.mu.Lock()
		ahead, holder := b.ahead, b.holder
		b.pool.mu.Unlock()
		if span.SetAttributes(telemetry.Position.Int(ahead)); ahead > 0 {
			span.SetAttributes(telemetry.Holder.String(holder))
		}
	}
}

func (b *bid) verdict() (decided bool, err error) {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	if b.err == nil && !b.fits() {
		return b.decided(), ErrBusy
	}
	return true, b.err
}

func (b *bid) grant() framework.Grant {
	return framework.Grant{
		Nodes: b.nodes, Token: b.token,
		Release: func() *framework.Cleanup { return b.leave(nil) }, HandOver: b.withdraw,
	}
}

// withdraw gives the leases up, and lets the session's next bids have them at once. Call it once.
func (b *bid) withdraw() *framework.Cleanup { return b.leave(b.nodes) }

// leave deletes the leases, and takes those in presumed for gone already.
func (b *bid) leave(presumed []string) *framework.Cleanup {
	defer b.done()
	cleanup := b.session.Discard(b.nodes...)
	b.pool.update(func() {
		b.pool.remove(b)
		for _, node := range presumed {
			b.pool.released[nameOf(node)] = true
		}
	})
	return cleanup
}

func nameOf(path string) string {
	_, name := framework.Split(path)
	return name
}
