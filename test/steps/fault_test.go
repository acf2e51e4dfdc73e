package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/zktest"
)

// A fault is one thing that can happen to the victim while a frame is in flight.
type fault struct {
	name   string
	strike func(r *run) zktest.Action
	// excuses are the errors that the victim may then get. A short outage has none.
	excuses []error
}

var (
	cut  = &fault{name: "cut", strike: func(*run) zktest.Action { return zktest.Drop }}
	lose = &fault{name: "lose", strike: func(*run) zktest.Action { return zktest.LoseReply }}

	// Unlike a cut, an outage lasts while the rival moves on.
	outage = &fault{name: "outage", strike: func(r *run) zktest.Action {
		r.link.Refuse()
		r.striking.Go(func() {
			pause(20)
			r.link.Heal()
		})
		return zktest.Drop
	}}

	cancellation = &fault{name: "cancel", excuses: []error{context.Canceled}, strike: func(r *run) zktest.Action {
		r.cancelVictim()
		return passLater()
	}}

	expiry = &fault{
		name:    "expire",
		excuses: []error{framework.ErrSessionLost, framework.ErrHoldLost, framework.ErrUnknownOutcome},
		strike: func(r *run) zktest.Action {
			r.expired.Store(r.victim.SessionID())
			r.link.Expire()
			return zktest.Drop
		},
	}

	closure = &fault{name: "close", excuses: []error{framework.ErrClosed}, strike: func(r *run) zktest.Action {
		r.striking.Go(func() { _ = r.victim.Close() })
		return passLater()
	}}

	faults = []*fault{cut, lose, outage, cancellation, expiry, closure}
)

// passLater lets the client react before the frame arrives.
func passLater() zktest.Action {
	time.Sleep(roundTrip / 4)
	return zktest.Pass
}

// A place is a frame's position. The two directions race, so each is counted by itself.
type place struct {
	outgoing bool
	number   int
}

func (p place) String() string {
	if p.outgoing {
		return fmt.Sprint("out ", p.number)
	}
	return fmt.Sprint("in ", p.number)
}

// A step is a frame of the clean run.
type step struct {
	place
	frame zktest.Frame
}

// A blow is one fault at one place.
type blow struct {
	fault *fault
	place
}

// A trial is the blows of one run. The clean run has none.
type trial []blow

func (t trial) String() string {
	var names []string
	for _, b := range t {
		names = append(names, fmt.Sprint(b.fault.name, " at ", b.place))
	}
	return strings.Join(names, " and ")
}

// trials returns f at each of the steps.
func (f *fault) trials(steps []step) (all []trial) {
	for _, s := range steps {
		// For an incoming frame, losing it is the same as cutting before it.
		if f != lose || s.outgoing {
			all = append(all, trial{{f, s.place}})
		}
	}
	return all
}

// arm numbers the victim's frames, and strikes at those of the trial. disarm returns them.
func (r *run) arm() (disarm func() []step) {
	var mu sync.Mutex
	var steps []step
	counts, armed := map[bool]int{}, true
	remove := r.link.OnFrame(func(f zktest.Frame) zktest.Action {
		if f.Op == "ping" {
			return zktest.Pass
		}
		mu.Lock()
		outgoing := f.Kind == zktest.Request
		counts[outgoing]++
		here := place{outgoing, counts[outgoing]}
		steps = append(steps, step{here, f})
		i := slices.IndexFunc(r.trial, func(b blow) bool { return b.place == here })
		due := armed && i >= 0
		if due {
			r.striking.Add(1)
			defer r.striking.Done()
		}
		mu.Unlock()
		if !due {
			return zktest.Pass
		}
		r.mu.Lock()
		r.struck = append(r.struck, r.trial[i].fault)
		r.mu.Unlock()
		return r.trial[i].fault.strike(r)
	})
	return func() []step {
		remove()
		mu.Lock()
		armed = false
		seen := steps
		mu.Unlock()
		r.striking.Wait()
		return seen
	}
}
