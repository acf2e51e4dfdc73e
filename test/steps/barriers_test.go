package steps

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/recipes/barrier"
)

func barriers() []scenario {
	var all [][]scenario
	add := func(name, first, second string, play func(r *run, first, second *actor)) {
		all = append(all, bothWays(name, first, second, func(r *run, first, second *actor) {
			play(r, first, second)
			r.afterwards(func(fresh *actor) { play(r, fresh, fresh) })
		}))
	}
	add("barrier", "keeper", "waiter", gate)
	add("double barrier", "first", "last", double)
	add("cyclic barrier", "first", "last", cyclic)
	return slices.Concat(all...)
}

func gate(r *run, keeper, waiter *actor) {
	var lifted atomic.Bool
	keeper.insist(func(a *actor) error { return barrier.New(a.Client, "/gate").Set(a.ctx) })
	staggered(func() {
		if waiter.ok(barrier.New(waiter.Client, "/gate").Wait(waiter.ctx)) {
			assert.True(r, lifted.Load(), "the %s passed a closed barrier", waiter.name)
		}
	}, func() {
		lifted.Store(true)
		keeper.insist(func(a *actor) error { return barrier.New(a.Client, "/gate").Lift(a.ctx) })
	})
}

// double checks that nobody enters alone, and nobody has left while another works.
func double(r *run, first, last *actor) {
	var arrived, working atomic.Int32
	member := func(a *actor, ticks int) {
		arrived.Add(1)
		m, err := barrier.NewDouble(a.Client, "/job", 2).Enter(a.ctx)
		if !a.ok(err) {
			return
		}
		assert.GreaterOrEqual(r, arrived.Load(), int32(2), "the %s entered alone", a.name)
		working.Add(1)
		pause(ticks)
		working.Add(-1)
		if a.ok(m.Leave(a.ctx)) && !r.victim.disrupted() {
			assert.Zero(r, working.Load(), "the %s left while another worked", a.name)
		}
	}
	// The victim may drop out, or miss its round. Then whoever waits needs company.
	ctx, dismiss := context.WithCancel(r.rival.ctx)
	var company sync.WaitGroup
	company.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(20 * tick):
			}
			if r.victim.disrupted() && first != last {
				arrived.Add(1)
				if m, err := barrier.NewDouble(r.rival.Client, "/job", 2).Enter(ctx); r.rival.ok(err, context.Canceled) {
					r.rival.ok(m.Leave(r.rival.ctx))
				}
			}
		}
	})
	staggered(func() { member(first, 1) }, func() { member(last, 3) })
	dismiss()
	company.Wait()
}

// cyclic checks that the parties pass each round together, under one number.
func cyclic(r *run, first, last *actor) {
	const rounds = 2
	var arrived, numbers [rounds]atomic.Int32
	ctx, abandon := context.WithCancel(r.rival.ctx)
	defer abandon()
	var droppedOut atomic.Bool
	party := func(a *actor, id string) {
		own := a.ctx
		if a == r.rival {
			own = ctx
		}
		ok := func(err error) bool {
			var expected []error
			if droppedOut.Load() || a == r.rival && r.victim.disrupted() {
				expected = append(expected, barrier.ErrBroken)
			}
			if a == r.rival && ctx.Err() != nil {
				expected = append(expected, context.Canceled)
			}
			if !a.ok(err, expected...) {
				droppedOut.Store(true)
				// The rival may never have known of the victim, and would wait for ever.
				time.AfterFunc(5*tick, abandon)
			}
			return err == nil
		}
		p, err := barrier.NewCyclic(a.Client, "/team", 2).Join(own, id)
		if !ok(err) {
			return
		}
		defer func() { a.ok(p.Close()) }()
		for i := range rounds {
			arrived[i].Add(1)
			round, err := p.Await(own)
			if !ok(err) {
				return
			}
			assert.Equal(r, int32(2), arrived[i].Load(), "the %s passed alone", a.name)
			assert.Contains(r, []int32{0, int32(round)}, numbers[i].Swap(int32(round)), "the parties are out of step")
		}
	}
	staggered(func() { party(first, "first") }, func() { party(last, "last") })
}
