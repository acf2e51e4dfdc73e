package line

import (
	"slices"

	"github.com/docent-go/docent/framework"
)

// nearest is the end of some entries: the last turn, and the one entry before
// it. A turn is a row of one session's nodes, which may all go at once.
type nearest []*entry

// maxNearest bounds the watches of one waiter.
const maxNearest = 8

// with adds e, which stands right behind ahead in the line.
func (n nearest) with(e, ahead *entry) nearest {
	keep := min(len(n), 1)
	if ahead != nil && ahead == n.last() && ahead.owner != 0 && ahead.owner == e.owner {
		keep = min(len(n), maxNearest-1)
	}
	return append(append(n[:0], n[len(n)-keep:]...), e)
}

func (n nearest) last() *entry {
	if len(n) == 0 {
		return nil
	}
	return n[len(n)-1]
}

// advance lets go every waiter that has nobody in its way, and returns what
// the others need. Each watches its own node and the nearest in its way. When
// the furthest of those goes, a listing shows who is left, while the turn
// ahead still holds: so the end of that turn is the grant.
func (l *line) advance() reads {
	l.applyEvents()
	var (
		wanted          reads
		all, exclusives = make(nearest, 0, maxNearest), make(nearest, 0, maxNearest)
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
			p.arrive(seen, blockers.last())
			switch {
			case mixed:
				l.decide(p, ErrMixed)
			case len(blockers) == 0 && mayHideReader && e.Kind != Reader:
				wanted.listing = true
			case len(blockers) == 0:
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
			if e.Kind != Reader {
				exclusives = exclusives.with(e, all.last())
			}
			all = all.with(e, all.last())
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

// watch asks for watches on blockers. Those ahead of a node that was deleted
// have most likely gone too, so for them it asks for a listing first.
func (l *line) watch(wanted *reads, blockers nearest) {
	for _, e := range blockers {
		switch {
		case e.watched:
		case l.passed != nil && e.compare(l.passed.Name) < 0 && e.waiter == nil:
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
