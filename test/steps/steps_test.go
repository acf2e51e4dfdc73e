package steps

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/docent-go/docent/zktest"
)

var (
	seed  = flag.Uint64("seed", 1, "chooses the samples")
	pairs = flag.Int("pairs", 2, "how many first faults each scenario gets, to be followed by a second")
)

func TestMain(m *testing.M) {
	// Each session allocates megabytes, on a heap that is otherwise tiny.
	debug.SetGCPercent(1000)
	goleak.VerifyTestMain(m)
}

func scenarios() []scenario {
	return slices.Concat(writes(), locks(), signals(), elections(), caches(), barriers(), members(), counters(), queues())
}

func isReal() bool { return os.Getenv(zktest.Env) == "real" }

func TestAFaultAtEveryStep(t *testing.T) {
	chosen := scenarios()
	if isReal() {
		chosen = sample(random("scenarios"), chosen, 14)
	}
	each(t, chosen, func(t *testing.T, p *player, clean []step) {
		for _, f := range faults {
			trials := f.trials(clean)
			if isReal() || testing.Short() {
				trials = sample(p.random, trials, 1)
			}
			p.try(t, trials)
		}
	})
}

func TestASecondFaultDuringRecovery(t *testing.T) {
	if isReal() || testing.Short() {
		t.Skip("runs only in full, on the embedded server")
	}
	const recovery = 12 // frames
	each(t, scenarios(), func(t *testing.T, p *player, clean []step) {
		for _, first := range sample(p.random, slices.Concat(cut.trials(clean), lose.trials(clean)), *pairs) {
			steps := inMemory(t, p.scenario, first).steps
			steps = steps[1+slices.IndexFunc(steps, func(s step) bool { return s.place == first[0].place }):]
			for _, f := range faults {
				for _, second := range sample(p.random, f.trials(steps[:min(len(steps), recovery)]), 1) {
					p.try(t, []trial{slices.Concat(first, second)})
				}
			}
		}
	})
}

// A player makes the runs of one scenario.
type player struct {
	scenario       scenario
	perform        performer
	random         *rand.Rand
	struck, missed *atomic.Int64
}

// each makes a clean run of each scenario, and passes its frames to test.
func each(t *testing.T, all []scenario, test func(t *testing.T, p *player, clean []step)) {
	var played, frames, struck, missed atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d scenarios, with %d frames in all: %d runs met their faults, and %d more ended too soon to",
			played.Load(), frames.Load(), struck.Load(), missed.Load())
		if !isReal() {
			require.LessOrEqual(t, missed.Load(), 2+struck.Load()/50, "too many runs strayed from the recorded one")
		}
	})
	perform := inMemory
	if isReal() {
		perform = onRealServer(t)
	}
	for _, s := range all {
		t.Run(s.name, func(t *testing.T) {
			if !isReal() { // Only a bubble tells its own goroutines from those of other runs.
				t.Parallel()
			}
			p := &player{s, perform, random(s.name), &struck, &missed}
			clean := p.play(t, nil).steps // Not a subtest, so that -run can pick one trial.
			require.NotEmpty(t, clean)
			played.Add(1)
			frames.Add(int64(len(clean)))
			test(t, p, clean)
		})
	}
}

func (p *player) try(t *testing.T, trials []trial) {
	for _, tr := range trials {
		t.Run(tr.String(), func(t *testing.T) {
			if p.play(t, tr).struck {
				p.struck.Add(1)
			} else {
				p.missed.Add(1)
			}
		})
	}
}

func (p *player) play(t *testing.T, tr trial) outcome {
	o := p.perform(t, p.scenario, tr)
	if len(o.problems) > 0 {
		var frames strings.Builder
		for _, s := range o.steps[:min(len(o.steps), 100)] {
			fmt.Fprintf(&frames, "\n%v: %v", s.place, s.frame)
		}
		t.Fatalf("%s\nthe victim's frames:%s", strings.Join(o.problems, "\n"), &frames)
	}
	return o
}

// random returns a source that depends on the seed and the name alone.
func random(name string) *rand.Rand {
	hash := fnv.New64()
	_, _ = hash.Write([]byte(name))
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

func sample[T any](source *rand.Rand, all []T, size int) []T {
	source.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:min(len(all), size)]
}
