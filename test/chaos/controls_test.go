//go:build linux

package chaos

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// Each fault here lasts until it has had its effect, so that nothing is left to luck.
// docent meets the same fault and the same checker, and must pass.
func TestCheckersCatchUnsafeRecipes(t *testing.T) {
	r := newRig(t, time.Hour) // A member that is cut off never finds out.
	run := func(name string, test func(t *testing.T, r *rig)) {
		t.Run(name, func(t *testing.T) {
			test(t, &rig{Ensemble: r.Ensemble, t: t, journal: newJournal(), observer: r.observer})
		})
	}
	for _, lib := range []library{zkLock, docent} {
		expectOnly := func(t *testing.T, problem string, report holdReport) {
			if lib == docent {
				assert.Empty(t, report.violations)
			} else if assert.Len(t, report.violations, 1) {
				assert.Contains(t, report.violations[0], problem)
				t.Log("caught:", report.violations[0])
			}
		}
		run(string(lib)+" on a follower that is cut off", func(t *testing.T, r *rig) {
			d, c := r.newDuel(lib), cut{silent: true}
			member := c.victim(r, 1)
			d.place(member)
			d.rival.acquire(d.take())
			c.during(r, member, []*route{d.holder.route}, func() { d.rival.awaitGrant() })
			d.release()
			expectOnly(t, "overlap", checkHolds(r.journal.history(), *session))
		})
		run(string(lib)+" in a paused process", func(t *testing.T, r *rig) {
			d := r.newDuel(lib)
			d.rival.acquire(d.take())
			d.holder.pause(func() { d.rival.awaitGrant() })
			d.release()
			r.await("the stall to be reported", func() bool { return len(r.journal.history().stalls[d.holder.name]) > 0 })
			report := checkHolds(r.journal.history(), *session)
			expectOnly(t, "write was not refused", report)
			assert.Equal(t, lib == docent, report.paused == 1)
		})
	}
	for _, workload := range []string{"blind counter", "counter"} {
		run(workload+" whose reply is lost", func(t *testing.T, r *rig) {
			p := r.start(role{Name: workload, Workloads: []string{workload}})
			require.True(t, p.blackholeAt(func(f zktest.Frame) bool {
				return f.Code == 0 && zktest.Op("setData")(f) && zktest.Under(counterRoot)(f)
			}, patience))
			for _, link := range p.links {
				link.Cut()
			}
			since := now()
			p.blackhole(false)
			r.await("the counter to resume", func() bool { return r.journal.progressed(workload, p.name, since) })
			p.ask("stop")
			p.finish()
			violations := strings.Join(checkCounters(r.journal.history()), "\n")
			if workload == "counter" {
				assert.Empty(t, violations)
			} else {
				assert.Contains(t, violations, "not shown linearizable (Illegal)")
			}
			r.settle(func() error { return r.observer.Delete(t.Context(), counterRoot, framework.Recursive()) })
		})
	}
}
