//go:build linux

package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// A key names a hold or an op among all processes.
type key struct {
	process string
	id      int64
}

// A history is all that the clients reported, and what was done to them.
type history struct {
	holds  []hold // in order of grant
	ops    []op   // in order of call
	stalls map[string][]span
	pauses map[string][]span
	errors []string
}

// A journal gathers a history while the clients run.
type journal struct {
	mu       sync.Mutex
	holds    map[key]hold
	live     map[key]hold
	ops      map[key]op
	stalls   map[string][]span
	pauses   map[string][]span
	errors   []string
	granted  map[string]instant    // by process, the newest
	progress map[[2]string]instant // by workload and process, the call of the last op that succeeded
}

func newJournal() *journal {
	return &journal{
		holds: map[key]hold{}, live: map[key]hold{}, ops: map[key]op{},
		stalls: map[string][]span{}, pauses: map[string][]span{},
		granted: map[string]instant{}, progress: map[[2]string]instant{},
	}
}

func (j *journal) add(process string, r record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case r.Hold != nil:
		r.Hold.Process = process
		k := key{process, r.Hold.ID}
		j.holds[k], j.live[k] = *r.Hold, *r.Hold
		j.granted[process] = max(j.granted[process], r.Hold.Granted)
		if r.Hold.Ended != 0 {
			delete(j.live, k)
		}
	case r.Op != nil:
		r.Op.Process = process
		j.ops[key{process, r.Op.ID}] = *r.Op
		if r.Op.Outcome == done {
			j.progress[[2]string{r.Op.Workload, process}] = r.Op.Called
		}
	case r.Stall != nil:
		j.stalls[process] = append(j.stalls[process], *r.Stall)
	case r.Error != "":
		j.errors = append(j.errors, fmt.Sprint(process, ": ", r.Error))
	}
}

func (j *journal) paused(process string, during span) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pauses[process] = append(j.pauses[process], during)
}

// died ends the holds of a process that was killed.
func (j *journal) died(process string, at instant) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for k, h := range j.live {
		if k.process == process {
			h.Ended = max(at, h.Granted)
			j.holds[k] = h
			delete(j.live, k)
		}
	}
}

// holding returns the holds that p believes it has now.
func (j *journal) holding(p *process) []hold {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(j.live)), func(h hold) bool { return h.Process != p.name })
}

func (j *journal) lastGrant(p *process) instant {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.granted[p.name]
}

// latest returns what has become of h.
func (j *journal) latest(h hold) hold {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.holds[key{h.Process, h.ID}]
}

// progressed reports whether a process has completed some of the workload that it began after since.
func (j *journal) progressed(workload, process string, since instant) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.progress[[2]string{workload, process}] > since
}

// history returns all so far. Holds that still run end now.
func (j *journal) history() history {
	j.mu.Lock()
	defer j.mu.Unlock()
	h := history{
		holds:  slices.SortedFunc(maps.Values(j.holds), func(a, b hold) int { return cmp.Compare(a.Granted, b.Granted) }),
		ops:    slices.SortedFunc(maps.Values(j.ops), func(a, b op) int { return cmp.Compare(a.Called, b.Called) }),
		stalls: maps.Clone(j.stalls), pauses: maps.Clone(j.pauses), errors: slices.Clone(j.errors),
	}
	for i := range h.holds {
		h.holds[i].Ended = cmp.Or(h.holds[i].Ended, now())
	}
	return h
}

// groupBy keeps the order within each group.
func groupBy[K comparable, V any](values []V, keyOf func(V) K) map[K][]V {
	groups := map[K][]V{}
	for _, v := range values {
		groups[keyOf(v)] = append(groups[keyOf(v)], v)
	}
	return groups
}

// opsOf returns the ops with any of these verbs.
func (h history) opsOf(verbs ...verb) []op {
	return slices.DeleteFunc(slices.Clone(h.ops), func(o op) bool { return !slices.Contains(verbs, o.Verb) })
}
