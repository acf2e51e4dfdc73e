package cache

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheIndexAgreesWithAMapAsItGrowsChurnsAndShrinks(t *testing.T) {
	t.Parallel()
	const paths = 3000
	x, model := newIndex(&entry[int]{path: "/"}), map[string]*entry[int]{}
	random := rand.New(rand.NewPCG(1, 2))
	for _, wanted := range []float64{0.9, 0.5, 0.02, 0.7, 0} {
		for range 20 * paths {
			path := "/" + strconv.Itoa(random.IntN(paths))
			require.Same(t, model[path], x.get(path))
			switch e, keep := model[path], random.Float64() < wanted; {
			case e == nil && keep:
				model[path] = &entry[int]{path: path}
				x.add(model[path])
			case e != nil && !keep:
				x.remove(e)
				delete(model, path)
			}
		}
	}
	assert.Empty(t, model)
	assert.Less(t, len(x.table.Load().tags), 32, "the room is given back")
}

func TestAReaderNeverMissesAnEntryWhileOthersComeAndGo(t *testing.T) {
	t.Parallel()
	x := newIndex(&entry[int]{path: "/"})
	var stable atomic.Pointer[[]*entry[int]]
	stable.Store(new([]*entry[int]))
	var done atomic.Bool
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for !done.Load() {
				for _, e := range *stable.Load() {
					if x.get(e.path) != e {
						t.Errorf("%s was missed", e.path)
						return
					}
				}
			}
		})
	}
	for round := range 100 {
		passing := make([]*entry[int], 500)
		for i := range passing {
			passing[i] = &entry[int]{path: "/passing/" + strconv.Itoa(round*len(passing)+i)}
			x.add(passing[i])
		}
		// It comes last, so that its probe runs past some that will be removed.
		e := &entry[int]{path: "/stable/" + strconv.Itoa(round)}
		x.add(e)
		stable.Store(new(append(*stable.Load(), e)))
		for _, e := range passing {
			x.remove(e)
		}
	}
	done.Store(true)
	readers.Wait()
}
