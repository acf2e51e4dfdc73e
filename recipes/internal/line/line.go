package line

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/docent-go/docent/framework"
)

// A line is what one session knows of one folder. Newcomers always stand
// behind those in a listing, and names are never used again. So a waiter may
// go ahead, without another read, once all that were in its way are known to be gone.
type line struct {
	session  *framework.Session
	path     string
	watcher  *framework.Watcher
	users    atomic.Int32
	arrivals atomic.Uint32

	mu       sync.Mutex
	entries  []*entry // the newest listing, in order
	byName   map[string]*entry
	listedAt int64 // its zxid
	herd     bool  // whether it shows a herd lock's holder
	waiting  []*Place
	passed   *entry // the last in line to be deleted since the listing

	listing, watching bool // whether such reads are under way
}

// An entry is one node in the folder.
type entry struct {
	Name
	state   state
	watched bool
	owner   int64  // its session, once it has been watched
	waiter  *Place // if it is ours and still waits
}

type state int

const (
	present state = iota
	// A writer that has gone may have downgraded, and left a reader in its
	// place. Only a listing without the writer shows whether it has.
	mayHaveDowngraded
	gone
)

func openLine(s *framework.Session, path string) (*line, func()) {
	l, done := framework.Shared(s, path, func() *line {
		return &line{session: s, path: path, watcher: s.NewWatcher(), byName: make(map[string]*entry)}
	})
	l.users.Add(1)
	return l, func() {
		l.users.Add(-1)
		done()
	}
}

// Close is called when the session's last contender has left.
func (l *line) Close() { l.watcher.Close() }

// wantsListing reports whether a newcomer should bring a listing. One costs as
// much as the line is long and serves all who came before, so in a crowd only
// every so many do.
func (l *line) wantsListing() bool {
	crowd := l.users.Load()
	return crowd <= 2 || l.arrivals.Add(1)%uint32(crowd/8+2) == 0
}

func (l *line) lookup(path string) *entry {
	_, node := framework.Split(path)
	return l.byName[node]
}

// entryFor returns the entry of one of our nodes, which a listing may have brought already.
func (l *line) entryFor(name Name) (e *entry, listed bool) {
	if e, listed = l.byName[name.Node]; !listed {
		e = &entry{Name: name}
		l.byName[name.Node] = e
	}
	return e, listed
}

// enter adds a waiter, with the listing that followed its create if there was one.
func (l *line) enter(p *Place, name Name, listing []framework.Result) {
	l.update(func() {
		p.entry, _ = l.entryFor(name)
		p.entry.waiter = p
		l.waiting = append(l.waiting, p)
		if Exhausted(name.Number) {
			l.decide(p, ErrExhausted)
		}
		for _, result := range listing {
			l.learn(result)
		}
	})
}

// insert puts a downgraded reader in writer's place, unless the writer has left.
func (l *line) insert(reader *Place, name Name, writer *Place) (inTime bool) {
	l.update(func() {
		var listed bool
		if reader.entry, listed = l.entryFor(name); !listed {
			at, _ := slices.BinarySearchFunc(l.entries, name, func(e *entry, name Name) int { return e.compare(name) })
			l.entries = slices.Insert(l.entries, at, reader.entry)
		}
		l.listedAt = max(l.listedAt, reader.token) // An older listing lacks the reader.
		inTime = writer.entry.state == present
	})
	return inTime
}

// update makes a change under the lock, and acts on the result.
func (l *line) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.request(l.advance())
}

func (l *line) deleted(e *entry) {
	if e.state != present {
		return
	}
	if e.state = gone; e.Kind == Writer {
		e.state = mayHaveDowngraded
	}
	if l.passed == nil || e.compare(l.passed.Name) > 0 {
		l.passed = e
	}
}

// learn takes in a listing.
func (l *line) learn(listing framework.Result) {
	if listing.Err != nil && !errors.Is(listing.Err, framework.ErrNoNode) {
		l.fail(listing.Err)
		return
	}
	if listing.Zxid < l.listedAt {
		return
	}
	known := l.byName
	l.listedAt, l.byName, l.entries = listing.Zxid, make(map[string]*entry, len(listing.Children)), l.entries[:0]
	l.herd = false
	for _, node := range listing.Children {
		e := known[node]
		if e == nil {
			name, ok := Parse(node)
			if !ok {
				l.herd = l.herd || node == HerdNode
				continue
			}
			e = &entry{Name: name}
		}
		l.byName[node], l.entries = e, append(l.entries, e)
	}
	if l.passed != nil && l.byName[l.passed.Node] == nil {
		l.passed = nil
	}
	slices.SortFunc(l.entries, func(a, b *entry) int { return a.compare(b.Name) })
	for _, p := range l.waiting {
		switch {
		case l.byName[p.entry.Node] != nil:
		case p.token > listing.Zxid:
			l.byName[p.entry.Node] = p.entry // It came after the listing.
		default:
			p.entry.state = gone
		}
	}
}

func (l *line) decide(p *Place, err error) {
	if p.entry.waiter == p {
		p.entry.waiter = nil
		p.decided <- err
	}
}

func (l *line) fail(err error) {
	for _, p := range l.waiting {
		l.decide(p, err)
	}
}
