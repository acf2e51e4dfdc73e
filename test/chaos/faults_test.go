//go:build linux

package chaos

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/docent-go/docent/zktest"
)

// dice are one fault's share of the seed.
type dice struct{ *rand.Rand }

func (d dice) split() dice { return dice{rand.New(rand.NewPCG(d.Uint64(), d.Uint64()))} }

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)))
}

// outage is the length of a fault. Half end before a session can, and half after.
func (d dice) outage() time.Duration {
	if d.IntN(2) == 0 {
		return d.between(*session/40, *session)
	}
	return d.longOutage()
}

func (d dice) longOutage() time.Duration { return d.between(*session*17/16, *session*11/8) }

// A serverFault returns once the ensemble is whole again.
type serverFault struct {
	name string
	run  func(s *storm, d dice)
}

const rollingRestart = "restart all in turn"

func serverFaults() []serverFault {
	faults := []serverFault{
		{"kill the leader", func(s *storm, d dice) { s.stopMembers(d.outage()/2, s.leader()) }},
		{rollingRestart, func(s *storm, _ dice) { s.restartInTurn() }},
		{"lose the quorum", func(s *storm, d dice) {
			spared := d.IntN(3)
			s.stopMembers(d.outage(), after(spared, 1), after(spared, 2))
		}},
	}
	for _, c := range cuts {
		faults = append(faults,
			serverFault{c.String(), func(s *storm, d dice) { s.cutPlainly(c, d) }},
			serverFault{c.String() + ", after a stall", func(s *storm, d dice) { s.cutAfterStall(c, d) }},
			serverFault{c.String() + ", after an idle client's first acquire", func(s *storm, d dice) { s.cutAfterAcquire(c, d) }},
		)
	}
	return faults
}

func (s *storm) stopMembers(length time.Duration, members ...int) {
	for _, i := range members {
		s.Members()[i].Stop()
	}
	time.Sleep(length)
	var starting sync.WaitGroup
	for _, i := range members {
		starting.Go(s.Members()[i].Start)
	}
	starting.Wait()
	s.Leader()
}

// cutOff mostly traps the member's clients with it. Otherwise they escape to
// another member, and their leases are never put to the test. The worst cut, of a
// follower that goes on answering while its clients' sessions expire, is never eased.
func (s *storm) cutOff(c cut, member int, d dice, then func()) {
	worst := c.silent && !c.leader
	var trapped []*route
	if d.IntN(4) > 0 || worst {
		trapped = slices.DeleteFunc(slices.Clone(s.routes), func(r *route) bool { return !r.isAt(member) })
	}
	length := d.outage()
	if worst {
		length = d.longOutage()
	} else if c.silent && length > *session {
		length += *syncLimit // Only then do the others elect a leader, which starts sessions' time afresh.
	}
	c.during(s.rig, member, trapped, func() {
		then()
		time.Sleep(length)
	})
	s.idle.release()
}

// holdQuietly picks the member to cut, and gives it a holder that sends nothing
// but beats. A worker would soon notice the cut by its own unanswered writes.
func (s *storm) holdQuietly(c cut, d dice) (member int) {
	member = c.victim(s.rig, 1+d.IntN(2))
	s.idle.place(member)
	s.idle.rival.acquire(s.idle.take())
	time.Sleep(d.between(0, *session/3))
	return member
}

func (s *storm) cutPlainly(c cut, d dice) {
	s.cutOff(c, s.holdQuietly(c, d), d, func() {})
}

// cutAfterStall has the member answer old beats that it will never report to its peers.
func (s *storm) cutAfterStall(c cut, d dice) {
	member := s.holdQuietly(c, d)
	s.Members()[member].Pause()
	time.Sleep(d.between(*session/20, *session/3))
	s.Members()[member].Resume()
	time.Sleep(d.between(0, *tick/2))
	s.cutOff(c, member, d, func() {})
}

// cutAfterAcquire strikes a hold whose lease rests on pings alone.
func (s *storm) cutAfterAcquire(c cut, d dice) {
	member := c.victim(s.rig, 1+d.IntN(2))
	s.idle.place(member)
	time.Sleep(d.between(*session*3/4, *session)) // The handshake no longer counts.
	path := s.idle.take()
	s.cutOff(c, member, d, func() { s.idle.rival.acquire(path) })
}

// A clientFault strikes one worker, and returns the process that goes on in its place.
type clientFault struct {
	name string
	run  func(p *process, d dice) *process
}

var clientFaults = []clientFault{
	{"blackhole a client", func(p *process, d dice) *process {
		// It is worst when it swallows the reply to a write.
		under := zktest.Under([]string{counterRoot, registerRoot, queueRoot, "/locks"}[d.IntN(4)])
		p.blackholeAt(func(f zktest.Frame) bool { return f.Writes() && under(f) }, *session/8)
		time.Sleep(d.outage())
		p.blackhole(false)
		return p
	}},
	{"pause a client", func(p *process, d dice) *process {
		p.pause(func() { time.Sleep(d.outage()) })
		return p
	}},
	{"kill a client", func(p *process, _ dice) *process {
		p.kill()
		p = p.rig.launch(p.role, p.route)
		p.reply()
		return p
	}},
}
