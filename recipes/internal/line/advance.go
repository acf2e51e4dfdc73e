package line

import (
	"slices"

	"github.com/docent-go/docent/framework"
)

// reads are what the line needs from the server to go on.
type reads struct {
	watches []*entry
	listing bool
}

func (r reads) none() bool { return len(r.watches) == 0 && !r.listing }

// nearest is the last two of some entries.
type nearest [2]*entry

func (n *nearest) add(e *entry) { n[0], n[1] = e, n[0] }

// advance lets go every waiter that has nobody in its way, and returns what
// the others need. Each watches its own node and the nearest two in its way.
// When the further of those goes, a listing shows who is left, while the
// nearer still holds: so that one's deletion is the grant.
func (l *line) advance() reads {
	l.applyEvents()
	var (
		wanted          reads
		all, exclusives nearest
		seen            arrival
		mayHideReader   bool
	)
	for _, e := range l.entries {
		if p := e.waiter; p != nil && e.state == present {
			blockers := all
			if e.Kind == Reader {
				blockers = exclusives
			}
			// A herd lock that comes later sees our node, and gives way itself.
			mixed := l.herd && !p.listed
			p.arrive(seen, blockers[0])
			switch {
			case mixed:
				l.decide(p, ErrMixed)
			case blockers[0] == nil && mayHideReader && e.Kind != Reader:
				wanted.listing = true
			case blockers[0] == nil:
				l.decide(p, nil)
			case p.request.Try:
				l.decide(p, framework.ErrBusy)
			default:
				l.watch(&wanted, blockers)
			}
		}
		switch e.state {
		case present:
			seen.add(e)
			all.add(e)
			if e.Kind != Reader {
				exclusives.add(e)
			}
		case mayHaveDowngraded:
			mayHideReader = true
		case gone:
		}
	}

	l.waiting = slices.DeleteFunc(l.waiting, func(p *Place) bool {
		if p.entry.state != present {
			l.decide(p, errEvicted)
		}
		return p.entry.waiter == nil
	})
	for _, p := range l.waiting {
		wanted.listing = wanted.listing || !p.listed
		if !p.entry.watched {
			wanted.watches = append(wanted.watches, p.entry)
		}
	}
	return wanted
}

// watch asks for watches on blockers. Once the line has moved, those that we
// have not been watching have most likely gone too, so it asks for a listing first.
func (l *line) watch(wanted *reads, blockers nearest) {
	for _, e := range blockers {
		switch {
		case e == nil || e.watched:
		case l.moved && e.waiter == nil:
			wanted.listing = true
		default:
			wanted.watches = append(wanted.watches, e)
		}
	}
}

func (l *line) applyEvents() {
	for _, event := range l.watcher.Drain() {
		if e := l.lookup(event.Path); e != nil {
			e.watched = false
			if event.Type == framework.NodeDeleted {
				l.deleted(e)
			}
		}
	}
}
