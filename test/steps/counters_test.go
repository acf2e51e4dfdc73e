package steps

import (
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/counter"
)

// additions are a different power of ten each. So the digits of a total say how
// often each has been applied.
type additions struct {
	run     *run
	add     func(a *actor, delta int32) (int32, error)
	errs    []*error
	running sync.WaitGroup
}

func newAdditions(r *run, add func(a *actor, delta int32) (int32, error)) *additions {
	r.keep("/count")
	return &additions{run: r, add: add}
}

func (s *additions) start(a *actor) {
	i, err := len(s.errs), new(error)
	s.errs = append(s.errs, err)
	s.running.Go(func() {
		var total int32
		if total, *err = s.add(a, power(i)); a.ok(*err) {
			assert.Equal(s.run, 1, digit(total, i), "the total %d, given for addition %d", total, i)
		}
	})
}

func (s *additions) check() {
	s.running.Wait()
	s.run.afterwards(func(fresh *actor) {
		total, err := s.add(fresh, power(len(s.errs)))
		fresh.ok(err)
		for i, err := range append(s.errs, &err) {
			s.run.once(fmt.Sprint("addition ", i), *err, digit(total, i))
		}
	})
}

// adding has the actors add all at once.
func adding(name string, add func(a *actor, delta int32) (int32, error), adders func(*run) []*actor) scenario {
	return scenario{name, func(r *run) {
		sums := newAdditions(r, add)
		for _, a := range adders(r) {
			sums.start(a)
			time.Sleep(roundTrip / 7)
		}
		sums.check()
	}}
}

func power(n int) int32 {
	if n == 0 {
		return 1
	}
	return 10 * power(n-1)
}

func digit(total int32, n int) int { return int(total / power(n) % 10) }

func counters() []scenario {
	victim := func(r *run) []*actor { return []*actor{r.victim} }
	crowd := func(r *run) []*actor { return []*actor{r.rival, r.victim, r.victim, r.rival, r.victim} }
	return append(bothWays("counter in a long line", "carrying", "carried", longLine),
		scenario{"counter in a long line alone", func(r *run) { longLine(r, nil, r.victim) }},
		adding("counter alone", add, victim),
		adding("counter contended", add, crowd),
		adding("shared value alone", update, victim),
		adding("shared value contended", update, crowd),
		scenario{"ids", ids},
	)
}

func add(a *actor, delta int32) (int32, error) {
	return counter.New32(a.Client, "/count").Add(a.ctx, delta)
}

// longLine has front, if there is one, make its addition while back is far behind.
// The other turns stand for clients that give up.
func longLine(r *run, front, back *actor) {
	r.rival.ok(errOf(add(r.rival, 0)))
	var turns []string
	join := func(count int) {
		for range count {
			turn, err := r.rival.Create(r.rival.ctx, "/count/turn-", nil, framework.Protected(), framework.Ephemeral(), framework.Sequential())
			r.rival.ok(err)
			turns = append(turns, turn)
		}
	}
	sums := newAdditions(r, add)
	if join(1); front != nil {
		sums.start(front)
		pause(2)
	}
	join(3)
	sums.start(back)
	for _, turn := range turns {
		pause(2)
		r.rival.ok(r.rival.Delete(r.rival.ctx, turn), framework.ErrNoNode)
	}
	sums.check()
}

func update(a *actor, delta int32) (int32, error) {
	shared, err := counter.OpenSharedCount(a.ctx, a.Client, "/count", 0)
	if err != nil {
		return 0, err
	}
	defer func() { a.ok(shared.Close()) }()
	total, err := shared.Update(a.ctx, func(n int32) (int32, error) { return n + delta, nil })
	if seen, _ := shared.Get(); err == nil {
		assert.GreaterOrEqual(a.run, seen.Value, total, "the %s reads a value older than it wrote", a.name)
	}
	return total, err
}

func ids(r *run) {
	r.keep("/count")
	var given sync.Map
	draw := func(a *actor) {
		source := counter.New(a.Client, "/count").IDs(2)
		for range 3 {
			if id, err := source.Next(a.ctx); a.ok(err) {
				_, twice := given.LoadOrStore(id, true)
				assert.False(r, twice, "id %d was given twice", id)
			}
		}
	}
	var wg sync.WaitGroup
	wg.Go(func() { draw(r.victim) })
	draw(r.rival)
	wg.Wait()
	r.afterwards(draw)
}
