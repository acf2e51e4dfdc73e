package steps

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/leader"
	"github.com/docent-go/docent/recipes/lock"
	"github.com/docent-go/docent/zktest"
)

// A visit takes a lock, works in its room and lets go.
type visit func(a *actor, m *room) error

func alone(name string, size int, v visit, kept ...string) scenario {
	return lineUp(name+" alone", size, v, kept, func(r *run) []*actor { return []*actor{r.victim} })
}

// contended has the victim wait twice over, between rivals. So it is granted by
// another client and by itself, and grants to both.
func contended(name string, size int, v visit, kept ...string) scenario {
	return lineUp(name+" contended", size, v, kept, func(r *run) []*actor { return []*actor{r.rival, r.victim, r.victim, r.rival} })
}

func aloneAndContended(name string, size int, v visit, kept ...string) []scenario {
	return []scenario{alone(name, size, v, kept...), contended(name, size, v, kept...)}
}

func lineUp(name string, size int, v visit, kept []string, order func(*run) []*actor) scenario {
	return scenario{name, func(r *run) {
		r.keep(kept...)
		m := r.newRoom(size)
		var visits []func()
		for _, a := range order(r) {
			visits = append(visits, func() { a.ok(v(a, m)) })
		}
		staggered(visits...)
		r.afterwards(func(fresh *actor) { fresh.ok(v(fresh, m)) })
	}}
}

// readers is the size of a read-write lock's room, which a writer fills.
const readers = 10

func locks() []scenario {
	return slices.Concat(
		aloneAndContended("mutex", 1, func(a *actor, m *room) error {
			return lock.NewMutex(a.Client, "/locks/a").Do(a.ctx, m.work(a, 1))
		}),
		aloneAndContended("mutex beside kazoo", 1, func(a *actor, m *room) error {
			return lock.NewMutex(a.Client, "/locks/a", lock.BesideKazoo()).Do(a.ctx, m.work(a, 1))
		}, "/locks", "/locks/a"),
		aloneAndContended("herd", 1, func(a *actor, m *room) error {
			return lock.NewHerd(a.Client, "/locks/a").Do(a.ctx, m.work(a, 1))
		}),
		aloneAndContended("keyed", 1, func(a *actor, m *room) error {
			return lock.NewKeyed(a.Client, "/orders").Do(a.ctx, "eu/17", m.work(a, 1))
		}),
		aloneAndContended("reentrant", 1, func(a *actor, m *room) error {
			l, owner := lock.NewReentrant(a.Client, "/locks/a"), lock.NewOwner(a.name)
			return l.Do(a.ctx, owner, func(ctx context.Context, _ framework.Fence) error { return l.Do(ctx, owner, m.work(a, 1)) })
		}),
		aloneAndContended("downgrade", readers, downgrade),
		aloneAndContended("semaphore", 2, func(a *actor, m *room) error {
			return lock.NewSemaphore(a.Client, "/pool", 2).Do(a.ctx, m.work(a, 1))
		}),
		aloneAndContended("multi", 1, func(a *actor, m *room) error {
			paths := []string{"/locks/a", "/locks/b"}
			if a == a.run.rival {
				slices.Reverse(paths)
			}
			return lock.NewMulti(a.Client, paths).Do(a.ctx, m.work(a, 1))
		}),
		[]scenario{
			lineUp("mutex through heartbeats", 1, func(a *actor, m *room) error {
				return lock.NewMutex(a.Client, "/locks/a").Do(a.ctx, func(ctx context.Context, fence framework.Fence) error {
					defer m.enter(a, fence, 1)()
					if a == a.run.victim {
						time.Sleep(zktest.SessionTimeout / 4)
					}
					return nil
				})
			}, nil, func(r *run) []*actor { return []*actor{r.victim, r.rival} }),
			contended("try", 1, func(a *actor, m *room) error {
				hold, err := lock.NewMutex(a.Client, "/locks/a").TryAcquire(a.ctx)
				if errors.Is(err, lock.ErrBusy) && (a == a.run.victim || a == a.run.rival) {
					return nil
				} else if err != nil {
					return err
				}
				return hold.Do(a.ctx, m.work(a, 1))
			}),
			contended("readers", readers, func(a *actor, m *room) error {
				rw := lock.NewRWMutex(a.Client, "/locks/a")
				if a == a.run.victim {
					return rw.Reader().Do(a.ctx, m.work(a, 1))
				}
				return rw.Writer().Do(a.ctx, m.work(a, readers))
			}),
			contended("several leases", 3, func(a *actor, m *room) error {
				return lock.NewSemaphore(a.Client, "/pool", 3).Leases(2).Do(a.ctx, m.work(a, 2))
			}),
			contended("adjustable semaphore", 2, func(a *actor, m *room) error {
				return lock.NewAdjustableSemaphore(a.Client, "/pool", "/limit", 2).Do(a.ctx, m.work(a, 1))
			}),
		},
	)
}

func downgrade(a *actor, m *room) error {
	rw := lock.NewRWMutex(a.Client, "/locks/a")
	var read *framework.Hold
	var token int64
	err := rw.Writer().Do(a.ctx, func(ctx context.Context, fence framework.Fence) (err error) {
		if err = m.work(a, readers)(ctx, fence); err == nil {
			token = fence.Token()
			read, err = rw.Downgrade(ctx, fence)
		}
		return err
	})
	if read == nil {
		return err
	}
	return errors.Join(err, read.Do(a.ctx, func(ctx context.Context, fence framework.Fence) error {
		err := m.work(a, 1)(ctx, fence)
		if last := m.lastAlone(); fence.Err() == nil && !a.suffered(expiry) {
			assert.Equal(a.run, token, last, "a writer came between the two holds of the %s", a.name)
		}
		return err
	}))
}

func elections() []scenario {
	return slices.Concat(
		aloneAndContended("election", 1, func(a *actor, m *room) error {
			return leader.New(a.Client, "/leader", a.name).Run(a.ctx, m.work(a, 1))
		}),
		aloneAndContended("latch", 1, func(a *actor, m *room) error {
			latch := leader.NewLatch(a.Client, "/leader", a.name)
			fence, err := latch.Await(a.ctx)
			if err == nil {
				err = m.work(a, 1)(fence.Context(), fence)
			}
			return errors.Join(err, latch.Close())
		}),
		[]scenario{{"observer", func(r *run) {
			observe(r, r.victim)
			r.afterwards(func(fresh *actor) { observe(r, fresh) })
		}}},
	)
}

// observe has a follow an election until its second leader.
func observe(r *run, a *actor) {
	seen := make(chan struct{})
	lead := func(id string, until func()) {
		latch := leader.NewLatch(r.rival.Client, "/leader", id)
		r.rival.ok(errOf(latch.Await(r.rival.ctx)))
		until()
		r.rival.ok(latch.Close())
	}
	staggered(func() {
		defer close(seen)
		for status, err := range leader.NewObserver(a.Client, "/leader").Follow(a.ctx) {
			if !a.ok(err) || status.Leader.ID == "second" {
				return
			}
		}
		assert.True(r, a.suffered(cancellation), "the %s never saw the second leader", a.name)
	}, func() {
		lead("first", func() { pause(2) })
		lead("second", func() { <-seen })
	})
}
