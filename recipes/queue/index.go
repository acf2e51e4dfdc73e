package queue

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/docent-go/docent/framework"
)

// An entry is one node of a queue.
type entry struct {
	name string
	place
	news   int  // how many events have concerned it or its lock
	writes int  // how many of those may have changed its data
	at     int  // its position among the ready entries, or -1
	trying bool // a caller in this session is claiming it
	bad    bool // it was found undecodable, and has not changed since
}

// An index is the names in a queue's two folders, with the free items in order.
type index struct {
	config
	items  map[string]*entry
	locked map[string]bool
	ready  ready
}

// load makes the index agree with listings of the two folders.
func (x *index) load(items, locks []string) {
	old := x.items
	x.items, x.locked, x.ready = make(map[string]*entry, len(items)), make(map[string]bool), nil
	for _, name := range locks {
		if x.layout.holds(name) {
			x.locked[name] = true
		}
	}
	for _, name := range items {
		if e := old[name]; e != nil {
			e.at, e.bad = -1, false
			x.items[name] = e
		}
		x.apply(framework.Event{Type: framework.NodeCreated, Path: x.item(name)})
	}
}

func (x *index) apply(event framework.Event) {
	folder, name := framework.Split(event.Path)
	if !x.layout.holds(name) {
		return
	}
	e, deleted := x.items[name], event.Type == framework.NodeDeleted
	switch {
	case folder == x.locks && deleted:
		delete(x.locked, name)
	case folder == x.locks:
		x.locked[name] = true
	case folder != x.path:
		return
	case deleted:
		delete(x.items, name)
	case e == nil:
		e = &entry{name: name, place: x.layout.place(name), at: -1}
		x.items[name] = e
	default:
		e.bad = false
		e.writes++
	}
	if e != nil {
		e.news++
		x.file(e)
	}
}

// file puts e among the ready entries or takes it out, as its state demands.
func (x *index) file(e *entry) {
	switch free := x.items[e.name] == e && !x.locked[e.name] && !e.trying && !e.bad; {
	case free && e.at < 0:
		heap.Push(&x.ready, e)
	case !free && e.at >= 0 && e.at < len(x.ready) && x.ready[e.at] == e:
		heap.Remove(&x.ready, e.at)
	}
}

// recheck bounds a wait for an item to fall due, in case the clock is set.
const recheck = time.Minute

// first returns the first free item that is due, or else how long until there
// may be one. That is zero if there is no free item.
func (x *index) first(now time.Time) (*entry, time.Duration) {
	if len(x.ready) == 0 {
		return nil, 0
	}
	e := x.ready[0]
	if early := e.due - now.UnixMilli(); early > 0 {
		return nil, time.Duration(min(early, recheck.Milliseconds())) * time.Millisecond
	}
	return e, 0
}

// ready is a [heap.Interface].
type ready []*entry

func (r *ready) Len() int { return len(*r) }

func (r *ready) Less(i, j int) bool {
	a, b := (*r)[i], (*r)[j]
	return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.text, b.text)) < 0
}

func (r *ready) Swap(i, j int) {
	all := *r
	all[i], all[j] = all[j], all[i]
	all[i].at, all[j].at = i, j
}

func (r *ready) Push(value any) {
	e, _ := value.(*entry)
	e.at, *r = len(*r), append(*r, e)
}

func (r *ready) Pop() any {
	last := len(*r) - 1
	e := (*r)[last]
	e.at, (*r)[last], *r = -1, nil, (*r)[:last]
	return e
}
