//go:build linux

package chaos

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/counter"
)

const workerCount = 4

func workerName(i int) string { return fmt.Sprint("worker-", i) }

// A storm is a run of faults against workers that run every workload.
type storm struct {
	*rig
	workloads []string
	workers   []*process
	idle      duel
	routes    []*route

	faults     map[string]int
	total      int
	kept, held int // of the holds that met a rolling restart
	drained    bool
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	s := newStorm(t)
	began := now()
	defer func() { s.judge(now() - began) }() // Even if work got stuck: the history may say why.

	d := dice{rand.New(rand.NewPCG(*seed, 0))}
	var deck []serverFault
	for round := 0; *duration == 0 && round < len(serverFaults()) || now()-began < *duration || s.total < *minFaults; round++ {
		if len(deck) == 0 {
			deck = serverFaults()
			d.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		s.strike(deck[0], d)
		deck = deck[1:]
		s.awaitRecovery()
	}
	s.windDown()
}

func newStorm(t *testing.T) *storm {
	s := &storm{rig: newRig(t, *syncLimit), faults: map[string]int{}}
	s.workloads = slices.DeleteFunc(slices.Sorted(maps.Keys(workloads)), func(name string) bool { return name == "blind counter" })
	for i := range workerCount {
		s.workers = append(s.workers, s.start(role{Name: workerName(i), Workloads: s.workloads}))
	}
	s.idle = s.newDuel(docent)
	for _, p := range append([]*process{s.idle.holder}, s.workers...) {
		s.routes = append(s.routes, p.route)
	}
	s.scatter()
	s.awaitWork()
	return s
}

// strike runs a fault on the servers and, beside it, faults on up to two workers.
func (s *storm) strike(fault serverFault, d dice) {
	names := []string{fault.name}
	victims := d.Perm(workerCount)[:[]int{0, 1, 2, 2, 2}[d.IntN(5)]]
	var anchors []hold
	for i, p := range s.workers {
		if fault.name == rollingRestart && !slices.Contains(victims, i) {
			anchors = append(anchors, slices.DeleteFunc(s.journal.holding(p), func(h hold) bool { return h.Lock != "anchor "+p.role.Name })...)
		}
	}
	began := now()
	var striking sync.WaitGroup
	defer striking.Wait()
	for _, i := range victims {
		fault, d := clientFaults[d.IntN(len(clientFaults))], d.split()
		names = append(names, fmt.Sprintf("%s (%s)", fault.name, s.workers[i].name))
		s.count(fault.name)
		striking.Go(func() {
			time.Sleep(d.between(0, *session/4))
			s.workers[i] = fault.run(s.workers[i], d)
		})
	}
	s.count(fault.name)
	s.t.Logf("%.3f: %s", began.Seconds(), strings.Join(names, "; "))
	fault.run(s, d.split())
	for _, anchor := range anchors {
		s.held++
		if s.survives(anchor) {
			s.kept++
		}
	}
}

func (s *storm) count(fault string) {
	s.faults[fault]++
	s.total++
}

// survives waits until an anchor has either written again or ended.
func (s *storm) survives(anchor hold) bool {
	since := now()
	ended := func() bool { return s.journal.latest(anchor).Ended != 0 }
	s.await("an anchor to write or end", func() bool {
		return ended() || s.journal.progressed("anchor", anchor.Process, since)
	})
	return !ended()
}

// awaitRecovery checks the caches after every round, as later writes would mend what they had missed.
func (s *storm) awaitRecovery() {
	s.tell("hush")
	s.settle(s.cachesEqualServer)
	s.tell("resume")
	s.scatter()
	s.awaitWork()
}

// scatter gives every member a worker, so that no fault strikes an empty one.
func (s *storm) scatter() {
	for i, p := range s.workers {
		p.moveTo(i % len(s.Members()))
	}
}

func (s *storm) tell(command string) {
	for _, p := range s.workers {
		p.ask(command)
	}
}

// awaitWork waits until every workload, and every worker, has done something new.
func (s *storm) awaitWork() {
	since := now()
	names := slices.DeleteFunc(slices.Clone(s.workloads), func(name string) bool { return name == "partitioner" })
	for _, item := range partitions {
		names = append(names, "partitioner "+item)
	}
	s.settle(func() error {
		for _, name := range names {
			if !slices.ContainsFunc(s.workers, func(p *process) bool { return s.journal.progressed(name, p.name, since) }) {
				return fmt.Errorf("%s has not resumed", name)
			}
		}
		return s.allResumed(since, "anchor")
	})
}

func (s *storm) allResumed(since instant, names ...string) error {
	for _, name := range names {
		for _, p := range s.workers {
			if name != "partitioner" && !s.journal.progressed(name, p.name, since) {
				return fmt.Errorf("%s has not resumed in %s", name, p.name)
			}
		}
	}
	return nil
}

// catchUp commits a write, which brings the observer's server up to date.
func (s *storm) catchUp() error {
	_, err := s.observer.Txn(s.t.Context(), framework.CheckOp(fencedNode))
	return err
}

func (s *storm) cachesEqualServer() error {
	if err := s.catchUp(); err != nil {
		return err
	}
	want := view{}
	for node, err := range s.observer.Walk(s.t.Context(), treeRoot) {
		if err == nil {
			want[node.Path] = string(node.Data)
		} else if !errors.Is(err, framework.ErrNoNode) {
			return err
		}
	}
	for _, p := range s.workers {
		views := p.ask("views").Views
		if len(views) != 2*len(cacheKinds) {
			return fmt.Errorf("%s has only %d views", p.name, len(views))
		}
		for name, got := range views {
			if !maps.Equal(want, got) {
				return fmt.Errorf("the %s of %s has %v, and the server %v", name, p.name, got, want)
			}
		}
	}
	return nil
}

// windDown ends the work, and looks for leftovers while the sessions still live.
func (s *storm) windDown() {
	since := now()
	s.settle(func() error { return s.allResumed(since, s.workloads...) })
	s.tell("hush")
	s.settle(func() error {
		if err := s.catchUp(); err != nil {
			return err
		}
		items, _, err := s.observer.Children(s.t.Context(), queueRoot)
		if len(items) > 0 {
			return fmt.Errorf("the queue still has %v", items)
		}
		return err
	})
	s.tell("stop")
	s.readFinalValues()
	s.settle(s.nothingLeft)
	for _, p := range append(s.workers, s.idle.holder, s.idle.rival) {
		p.finish()
	}
	s.drained = true
}

// readFinalValues ends each history with a read, which shows writes that nobody admitted to.
func (s *storm) readFinalValues() {
	for _, path := range s.Paths() {
		o := op{ID: lastID.Add(1), Node: path, Outcome: done, Called: now()}
		var err error
		switch parent, _ := framework.Split(path); parent {
		case counterRoot:
			o.Verb = verbTotal
			o.Result, err = counter.New(s.observer, path).Get(s.t.Context())
		case registerRoot:
			o.Verb = verbRead
			err = useRegister(s.t.Context(), s.observer, &o)
		default:
			continue
		}
		require.NoError(s.t, err)
		o.Returned = now()
		s.journal.add("observer", record{Op: &o})
	}
}

// lasting matches the workloads' data, and the folders that are meant to outlive their use.
var lasting = regexp.MustCompile(`^/(fenced|tree(/.*)?|(counters|registers)(/\d+)?|queue|queue-locks)$`)

func (s *storm) nothingLeft() error {
	if left := slices.DeleteFunc(s.Paths(), lasting.MatchString); len(left) > 0 {
		return fmt.Errorf("nodes are left: %v", left)
	}
	if n := s.WatchCount(); n > 0 {
		return fmt.Errorf("%d watches are left", n)
	}
	return nil
}

func (s *storm) judge(took time.Duration) {
	h := s.journal.history()
	holds := checkHolds(h, *session)
	violations := slices.Concat(holds.violations, checkCounters(h), checkRegisters(h), h.errors)
	if s.drained {
		violations = append(violations, checkQueue(h)...)
	} else {
		violations = append(violations, "the run did not reach its end")
	}
	for _, violation := range violations {
		s.t.Error(violation)
	}

	var report strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&report, "\n"+format, args...) }
	line("seed %d, %v, session timeout %v, tick %v, sync limit %v", *seed, took.Round(time.Second), *session, *tick, *syncLimit)
	line("faults: %d", s.total)
	for _, name := range slices.Sorted(maps.Keys(s.faults)) {
		line("%6d %s", s.faults[name], name)
	}
	byVerb := groupBy(h.ops, func(o op) verb { return o.Verb })
	line("operations: %d", len(h.ops))
	for _, verb := range slices.Sorted(maps.Keys(byVerb)) {
		n := groupBy(byVerb[verb], func(o op) outcome { return o.Outcome })
		line("%6d %s: %d refused, %d failed, %d unknown", len(byVerb[verb]), verb, len(n[refused]), len(n[failed]), len(n[unknown]))
	}
	line("holds: %d, of which %d were lost", len(h.holds), len(groupBy(h.holds, func(h hold) bool { return h.Lost })[true]))
	line("told first, before a grant by expiry: %s", spread(holds.margins))
	line("told late, and stopped by the fence: %d paused, %d starved of CPU", holds.paused, holds.starved)
	line("holds kept through a rolling restart: %d of %d", s.kept, s.held)
	line("violations: %d", len(violations))
	s.t.Log(report.String())
}

func spread(margins []time.Duration) string {
	if len(margins) == 0 {
		return "none"
	}
	slices.Sort(margins)
	return fmt.Sprintf("%d times, by %+.2f s at least, median %+.2f s", len(margins), margins[0].Seconds(), margins[len(margins)/2].Seconds())
}
