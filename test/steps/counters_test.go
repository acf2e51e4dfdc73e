package steps

import (
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/docent-go/docent/recipes/counter"
)

// adding has the actors add a different power of ten each, all at once. So the
// digits of a total say how often each addition has been applied.
func adding(name string, add func(a *actor, delta int32) (int32, error), adders func(*run) []*actor) scenario {
	return scenario{name, func(r *run) {
		r.keep("/count")
		actors := adders(r)
		errs := make([]error, len(actors))
		var wg sync.WaitGroup
		for i, a := range actors {
			wg.Go(func() {
				var total int32
				if total, errs[i] = add(a, power(i)); a.ok(errs[i]) {
					assert.Equal(r, 1, digit(total, i), "the total %d, given for addition %d", total, i)
				}
			})
			time.Sleep(roundTrip / 7)
		}
		wg.Wait()
		r.afterwards(func(fresh *actor) {
			total, err := add(fresh, power(len(actors)))
			fresh.ok(err)
			for i, err := range append(errs, err) {
				r.once(fmt.Sprint("addition ", i), err, digit(total, i))
			}
		})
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
	add := func(a *actor, delta int32) (int32, error) { return counter.New32(a.Client, "/count").Add(a.ctx, delta) }
	return []scenario{
		adding("counter alone", add, victim),
		adding("counter contended", add, crowd),
		adding("shared value alone", update, victim),
		adding("shared value contended", update, crowd),
		{"ids", ids},
	}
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
