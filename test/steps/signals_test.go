package steps

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/lock"
)

func signals() []scenario {
	return slices.Concat(
		bothWays("revocation", "holder", "asker", func(r *run, holder, asker *actor) {
			revoke(r, holder, asker)
			r.afterwards(func(fresh *actor) { revoke(r, fresh, fresh) })
		}),
		bothWays("condition", "waiter", "signaller", func(r *run, waiter, signaller *actor) {
			m := r.newRoom(1)
			signal(m, waiter, signaller)
			r.afterwards(func(fresh *actor) { signal(m, fresh, fresh) })
		}),
		bothWays("timed lease", "first", "second", timedLease),
	)
}

// revoke checks that one request reaches the holder.
func revoke(r *run, holder, asker *actor) {
	held, over := context.WithCancel(r.rival.ctx)
	staggered(func() {
		defer over()
		m := lock.NewMutex(holder.Client, "/locks/a")
		holder.ok(m.Do(holder.ctx, func(ctx context.Context, fence framework.Fence) error {
			over()
			ctx, stop := m.Revocable(ctx, fence)
			defer stop()
			<-ctx.Done()
			return context.Cause(ctx)
		}), lock.ErrRevoked)
	}, func() {
		<-held.Done()
		asker.insist(func(a *actor) error { return errOf(lock.NewMutex(a.Client, "/locks/a").Revoke(a.ctx)) })
	})
}

// signal checks that no wake-up is lost: one signal must get through two waiters,
// each of which passes it on, whatever becomes of the first.
func signal(m *room, waiter, signaller *actor) {
	var ready atomic.Bool
	cond := func(a *actor) *lock.Cond { return lock.NewCond(lock.NewMutex(a.Client, "/locks/a"), "/cond") }
	wake := func(a *actor) error { return cond(a).Signal(a.ctx) }
	wait := func(a *actor) func() {
		return func() {
			a.ok(cond(a).When(a.ctx, func(context.Context) (bool, error) { return ready.Load(), nil },
				func(ctx context.Context, fence framework.Fence) error {
					a.insist(wake)
					return m.work(a, 1)(ctx, fence)
				}))
		}
	}
	staggered(wait(waiter), wait(m.run.rival), func() {
		pause(2)
		signaller.insist(func(a *actor) error {
			return lock.NewMutex(a.Client, "/locks/a").Do(a.ctx, func(context.Context, framework.Fence) error {
				ready.Store(true)
				return wake(a)
			})
		})
	})
}

func timedLease(r *run, first, second *actor) {
	r.keep("/lease", "/lease/lease_holder")
	lease := func(a *actor) *lock.Lease { return lock.NewLease(a.Client, "/lease", a.name, time.Hour) }
	var firstErr, secondErr error
	staggered(
		func() { firstErr = errOf(lease(first).Take(first.ctx)) },
		func() { secondErr = errOf(lease(second).Take(second.ctx)) },
	)
	r.victim.drain()
	term, _, err := lease(r.rival).Latest(r.rival.ctx)
	r.rival.ok(err)
	for a, err := range map[*actor]error{first: firstErr, second: secondErr} {
		r.once("the take of the "+a.name, err, count(term.Holder == a.name))
		if a.suffered(expiry) {
			assert.NotErrorIs(r, err, framework.ErrUnknownOutcome, "a take settles itself")
		}
		if a.ok(err, lock.ErrBusy) {
			if renewed, err := lease(a).Renew(a.ctx); a.ok(err) {
				assert.Greater(r, renewed.Token, term.Token)
				a.ok(lease(a).Release(a.ctx, renewed))
			}
		}
	}
	assert.False(r, errors.Is(firstErr, lock.ErrBusy) && errors.Is(secondErr, lock.ErrBusy), "nobody got a free lease")
	r.afterwards(func(fresh *actor) {
		// A term outlasts its holder, so one that the victim could not end is ended for it.
		if term, ok, err := lease(fresh).Latest(fresh.ctx); fresh.ok(err) && ok && r.victim.disrupted() {
			fresh.ok(lease(fresh).Release(fresh.ctx, term))
		}
		fresh.ok(errOf(lease(fresh).Take(fresh.ctx)))
	})
}

func count(happened bool) int {
	if happened {
		return 1
	}
	return 0
}
