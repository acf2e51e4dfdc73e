package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/docent-go/docent/framework"
)

// ErrNotOwner means that an owner released a [Reentrant] that it does not hold.
var ErrNotOwner = errors.New("the lock is not held by this owner")

// An Owner is one line of work, such as a job, in one process. Two owners are
// different even if they have the same name.
type Owner struct {
	name string
}

// NewOwner returns a new owner. Errors show its name.
func NewOwner(name string) *Owner { return &Owner{name} }

func (o *Owner) String() string { return o.name }

// Reentrant is a [Mutex] that its owner can take again, at no cost, and gives
// up with its last release. Re-entry is keyed by owner, client and path, so
// any Reentrant for that path will do.
type Reentrant struct {
	folder
	mutex *Mutex
}

// NewReentrant returns the re-entrant lock at path. It sends no request.
func NewReentrant(c *framework.Client, path string, opts ...Option) *Reentrant {
	mutex := newMutex(c, "reentrant", path, opts)
	return &Reentrant{mutex.folder, mutex}
}

// Do is [Mutex.Do] for owner.
func (r *Reentrant) Do(ctx context.Context, owner *Owner, fn func(ctx context.Context, fence framework.Fence) error, opts ...Option) error {
	return r.as(owner).Do(ctx, fn, opts...)
}

// Acquire is [Mutex.Acquire] for owner. Each call gives a hold of its own.
func (r *Reentrant) Acquire(ctx context.Context, owner *Owner, opts ...Option) (*framework.Hold, error) {
	return r.as(owner).Acquire(ctx, opts...)
}

// TryAcquire is [Mutex.TryAcquire] for owner.
func (r *Reentrant) TryAcquire(ctx context.Context, owner *Owner, opts ...Option) (*framework.Hold, error) {
	return r.as(owner).TryAcquire(ctx, opts...)
}

// Release releases owner's newest hold, or gives [ErrNotOwner].
func (r *Reentrant) Release(owner *Owner) error {
	all, done := r.tenancies()
	defer done()
	all.mu.Lock()
	var newest *framework.Hold
	if t := all.byOwner[owner]; t != nil && len(t.entries) > 0 {
		newest, t.entries = t.entries[len(t.entries)-1], t.entries[:len(t.entries)-1]
	}
	all.mu.Unlock()
	if newest == nil {
		return &framework.Error{Op: "release", Path: r.path, Err: fmt.Errorf("%w: %q", ErrNotOwner, owner)}
	}
	return newest.Release()
}

// tenancies are the owners in one client that hold, or wait for, one path.
type tenancies struct {
	mu      sync.Mutex
	byOwner map[*Owner]*tenancy
}

type tenancy struct {
	hold    *framework.Hold // nil while the first call waits
	settled chan struct{}   // closed when that call returns
	count   int
	entries []*framework.Hold // those that Release can still take
}

func (r *Reentrant) tenancies() (*tenancies, func()) {
	return framework.Shared(r.client, r.path, func() *tenancies { return &tenancies{byOwner: make(map[*Owner]*tenancy)} })
}

func (r *Reentrant) as(owner *Owner) *locker {
	return &locker{r.mutex.settings, func(ctx context.Context, set settings) (*framework.Hold, error) {
		all, done := r.tenancies()
		hold, err := r.enter(ctx, all, owner, set, done)
		if err != nil {
			done()
		}
		return hold, err
	}}
}

func (r *Reentrant) enter(ctx context.Context, all *tenancies, owner *Owner, set settings, done func()) (*framework.Hold, error) {
	if owner == nil {
		return nil, r.failure(fmt.Errorf("%w: the owner is nil", framework.ErrInvalidArgument))
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for t := all.byOwner[owner]; t != nil; t = all.byOwner[owner] {
		switch {
		case ctx.Err() != nil:
			return nil, r.failure(framework.ContextError(ctx))
		case t.hold != nil && t.hold.Context().Err() != nil:
			// Not ErrHoldLost itself, which would tell the caller of Do that its function ran.
			return nil, r.failure(fmt.Errorf("%q must first release what it has lost: %s", owner, context.Cause(t.hold.Context()).Error()))
		case t.hold != nil:
			return all.add(ctx, owner, done), nil
		case set.try:
			return nil, r.failure(ErrBusy)
		}
		all.mu.Unlock()
		select {
		case <-t.settled:
		case <-ctx.Done():
		}
		all.mu.Lock()
	}

	t := &tenancy{settled: make(chan struct{})}
	defer close(t.settled)
	all.byOwner[owner] = t
	all.mu.Unlock()
	hold, err := r.mutex.acquire(ctx, set)
	all.mu.Lock()
	if t.hold = hold; err != nil {
		delete(all.byOwner, owner)
		return nil, err
	}
	return all.add(ctx, owner, done), nil
}

func (r *Reentrant) failure(err error) error {
	return &framework.Error{Op: "acquire reentrant", Path: r.path, Err: err}
}

// add counts one more entry of an owner that holds. The caller holds all.mu.
func (all *tenancies) add(ctx context.Context, owner *Owner, done func()) (entry *framework.Hold) {
	t := all.byOwner[owner]
	entry = framework.Compose(ctx, func(ctx context.Context) error {
		defer done()
		all.mu.Lock()
		t.entries = slices.DeleteFunc(t.entries, func(other *framework.Hold) bool { return other == entry })
		t.count--
		last := t.count == 0
		if last {
			delete(all.byOwner, owner)
		}
		all.mu.Unlock()
		if last {
			return t.hold.ReleaseContext(ctx)
		}
		return nil
	}, t.hold)
	t.count, t.entries = t.count+1, append(t.entries, entry)
	return entry
}
