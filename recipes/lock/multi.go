package lock

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/docent-go/docent/framework"
)

// Multi is several locks as one: all are held, or none. It takes them in the
// order of their paths, so two Multis cannot deadlock. Curator calls it
// InterProcessMultiLock.
//
// Its fence checks every lock. But no one number is in order with the holders
// of them all, so give another store the token of [Multi.Part].
type Multi struct {
	locker
	parts []part // by path
}

type part struct {
	name string // as the caller gave it
	lock *locker
}

// NewMulti returns the mutexes at paths as one lock. A path given twice counts
// once. It sends no request.
func NewMulti(c *framework.Client, paths []string, opts ...Option) *Multi {
	parts := make(map[string]part)
	for _, path := range paths {
		parts[path] = part{path, &NewMutex(c, path).locker}
	}
	return newMulti(parts, opts)
}

// NewMultiRW is [NewMulti] for read-write locks. A path in both lists is locked for writing.
func NewMultiRW(c *framework.Client, read, write []string, opts ...Option) *Multi {
	parts := make(map[string]part)
	for _, path := range read {
		parts[path] = part{path, &NewRWMutex(c, path).Reader().locker}
	}
	for _, path := range write {
		parts[path] = part{path, &NewRWMutex(c, path).Writer().locker}
	}
	return newMulti(parts, opts)
}

// Multi returns the locks for keys as one.
func (k *Keyed) Multi(keys ...string) *Multi {
	parts := make(map[string]part)
	for _, key := range keys {
		mutex := k.Mutex(key)
		parts[mutex.path] = part{key, &mutex.locker}
	}
	return newMulti(parts, k.opts)
}

func newMulti(byPath map[string]part, opts []Option) *Multi {
	m := new(Multi)
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		m.parts = append(m.parts, byPath[path])
	}
	m.locker = locker{settings{}.with(opts), m.takeAll}
	return m
}

// heldKey finds the holds of a Multi's parts in the context of the whole.
type heldKey struct{ multi *Multi }

// Part returns the fence of one lock, named by the path or key that it was
// given as. Its token is in order with all other holders of that lock. For any
// other name, or a fence not from m, it is the zero fence, which refuses every write.
func (m *Multi) Part(whole framework.Fence, name string) framework.Fence {
	held, _ := whole.Context().Value(heldKey{m}).([]*framework.Hold)
	for i, hold := range held {
		if m.parts[i].name == name {
			return hold.Fence()
		}
	}
	return framework.Fence{}
}

// errPartLost means that one lock was lost during the wait for a later one.
var errPartLost = errors.New("an earlier lock was lost")

func (m *Multi) takeAll(ctx context.Context, set settings) (*framework.Hold, error) {
	if len(m.parts) == 0 {
		return nil, &framework.Error{Op: "acquire multi", Err: fmt.Errorf("%w: no lock was given", framework.ErrInvalidArgument)}
	}
	for {
		held, err := m.takeInOrder(ctx, set)
		if err == nil {
			return framework.Compose(context.WithValue(ctx, heldKey{m}, held),
				func(ctx context.Context) error { return releaseAll(ctx, held) }, held[0], held[1:]...), nil
		}
		_ = releaseAll(ctx, held) // The cause is err, whether or not this is refused too.
		if !errors.Is(err, errPartLost) {
			return nil, err
		}
	}
}

// takeInOrder returns what it has taken, also when it fails. A lost lock ends
// the attempt: taking it again while holding later ones would break the order.
func (m *Multi) takeInOrder(ctx context.Context, set settings) ([]*framework.Hold, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var held []*framework.Hold
	for _, part := range m.parts {
		hold, err := part.lock.acquire(ctx, set)
		if err != nil {
			return held, err
		}
		held = append(held, hold)
		defer context.AfterFunc(hold.Context(), func() { cancel(errPartLost) })()
	}
	if slices.ContainsFunc(held, func(hold *framework.Hold) bool { return hold.Context().Err() != nil }) {
		return held, errPartLost
	}
	return held, nil
}

// releaseAll releases side by side, so that it takes one round trip. It returns
// the server's refusals; a loss is for the whole to report.
func releaseAll(ctx context.Context, held []*framework.Hold) error {
	refusals := make([]error, len(held))
	var wg sync.WaitGroup
	for i, hold := range held {
		wg.Go(func() {
			if err := hold.ReleaseContext(ctx); !errors.Is(err, framework.ErrHoldLost) {
				refusals[i] = err
			}
		})
	}
	wg.Wait()
	return errors.Join(refusals...)
}
