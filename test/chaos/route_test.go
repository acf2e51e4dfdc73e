//go:build linux

package chaos

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docent-go/docent/zktest"
)

// anywhere stands in for a member's number.
const anywhere = -1

// A route is the network between one client and the ensemble: a link to each member.
type route struct {
	links   []*zktest.Link
	servers string
	member  atomic.Int32 // the last to accept a handshake
	aim     atomic.Pointer[aim]

	mu         sync.Mutex
	blackholed bool
	only       int
}

// An aim is a blackhole that waits for its reply.
type aim struct {
	match  func(zktest.Frame) bool
	struck chan struct{}
}

func newRoute(e *zktest.Ensemble) *route {
	r := &route{only: anywhere}
	r.member.Store(anywhere)
	var addrs []string
	for i := range e.Members() {
		link := e.NewLink()
		link.StopRecording()
		link.OnFrame(func(f zktest.Frame) zktest.Action {
			if f.Kind == zktest.Reply {
				r.sawReply(i, f)
			}
			return zktest.Pass
		})
		r.links, addrs = append(r.links, link), append(addrs, strings.Split(link.Addr(), ",")[i])
	}
	r.servers = strings.Join(addrs, ",")
	return r
}

func (r *route) sawReply(member int, f zktest.Frame) {
	if f.Op == "connect" && f.Code == 0 {
		r.member.Store(int32(member))
	}
	if a := r.aim.Load(); a != nil && a.match(f) && r.aim.CompareAndSwap(a, nil) {
		r.blackhole(true)
		close(a.struck)
	}
}

func (r *route) isAt(member int) bool { return int(r.member.Load()) == member }

// confine lets the client reach one member only, or anywhere.
func (r *route) confine(member int) { r.change(func() { r.only = member }) }

func (r *route) blackhole(on bool) { r.change(func() { r.blackholed = on }) }

// blackholeAt starts a blackhole that swallows the next matching reply, and
// reports whether one came within the wait. If none does, it starts then.
func (r *route) blackholeAt(match func(zktest.Frame) bool, wait time.Duration) bool {
	a := &aim{match, make(chan struct{})}
	r.aim.Store(a)
	select {
	case <-a.struck:
	case <-time.After(wait):
		if r.aim.CompareAndSwap(a, nil) {
			r.blackhole(true)
			return false
		}
		<-a.struck
	}
	return true
}

func (r *route) change(set func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	set()
	for i, link := range r.links {
		switch {
		case r.blackholed:
			link.Partition()
		case r.only != anywhere && r.only != i:
			link.Refuse()
		default:
			link.Heal()
		}
	}
}
