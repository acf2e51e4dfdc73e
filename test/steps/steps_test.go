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

	"go.uber.org/goleak"

	"github.com/docent-go/docent/zktest"
)

var seed = flag.Uint64("seed", 1, "chooses the sample of runs on a real server, or with -short")

func TestMain(m *testing.M) {
	// Each session allocates megabytes, on a heap that is otherwise tiny.
	debug.SetGCPercent(1000)
	goleak.VerifyTestMain(m)
}

func TestAFaultAtEveryStep(t *testing.T) {
	scenarios := slices.Concat(writes(), locks(), signals(), elections(), caches(), barriers(), members(), counters(), queues())
	isReal := os.Getenv(zktest.Env) == "real"
	play := inMemory
	if isReal {
		play = onRealServer
	}
	var clean, frames, struck, missed atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d scenarios of %d frames in all: %d runs with a fault, and %d more that ended before their frame",
			clean.Load(), frames.Load(), struck.Load(), missed.Load())
	})
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			if !isReal { // Only a bubble tells its own goroutines from those of other runs.
				t.Parallel()
			}
			// Not a subtest, so that -run can pick one trial.
			first := play(t, s, trial{})
			first.report(t)
			steps := first.steps
			if t.Failed() || len(steps) == 0 {
				t.Fatalf("the clean run failed, after %d frames", len(steps))
			}
			clean.Add(1)
			frames.Add(int64(len(steps)))
			for _, tr := range choose(s, steps, isReal) {
				t.Run(tr.String(), func(t *testing.T) {
					o := play(t, s, tr)
					o.report(t)
					if o.struck {
						struck.Add(1)
					} else {
						missed.Add(1)
					}
				})
			}
		})
	}
}

// choose returns every trial, or a sample that depends on the seed and the scenario alone.
func choose(s scenario, steps []step, isReal bool) (trials []trial) {
	for _, f := range faults {
		trials = append(trials, f.trials(steps)...)
	}
	size := len(trials)
	switch {
	case isReal:
		size = 2
	case testing.Short():
		size = 12
	}
	if size < len(trials) {
		name := fnv.New64()
		_, _ = name.Write([]byte(s.name))
		rand.New(rand.NewPCG(*seed, name.Sum64())).Shuffle(len(trials), func(i, j int) { trials[i], trials[j] = trials[j], trials[i] })
		trials = trials[:size]
	}
	return trials
}

func (o outcome) report(t *testing.T) {
	t.Helper()
	if len(o.problems) == 0 {
		return
	}
	var frames strings.Builder
	for _, s := range o.steps[:min(len(o.steps), 100)] {
		fmt.Fprintf(&frames, "\n%v: %v", s.place, s.frame)
	}
	t.Errorf("%s\nthe victim's frames:%s", strings.Join(o.problems, "\n"), &frames)
}
