package embedded

import (
	"slices"

	"github.com/docent-go/docent/internal/wire"
)

// A change is what a watch may report. Only those whom acl lets read hear of it.
type change struct {
	event wire.EventType
	path  string
	acl   []wire.ACL
}

type watchMode uint8

const (
	oneShot watchMode = iota
	persistent
	recursive
)

// A watchTable holds either the data watches or the child watches. A connection
// has one mode per path in it.
type watchTable struct {
	watchers  map[string][]*conn
	modes     map[*conn]map[string]watchMode
	recursive map[string][]*conn // the watchers that descendants must find
}

func newWatchTable() *watchTable {
	return &watchTable{
		watchers:  make(map[string][]*conn),
		modes:     make(map[*conn]map[string]watchMode),
		recursive: make(map[string][]*conn),
	}
}

// index returns the map that lists watches of this mode.
func (t *watchTable) index(mode watchMode) map[string][]*conn {
	if mode == recursive {
		return t.recursive
	}
	return t.watchers
}

func (t *watchTable) add(c *conn, path string, mode watchMode) {
	t.remove(c, path)
	if t.modes[c] == nil {
		t.modes[c] = make(map[string]watchMode)
	}
	t.modes[c][path] = mode
	index := t.index(mode)
	index[path] = append(index[path], c)
}

func (t *watchTable) remove(c *conn, path string) bool {
	mode, found := t.modes[c][path]
	if found {
		delete(t.modes[c], path)
		prune(t.index(mode), path, func(other *conn) bool { return other == c })
	}
	return found
}

func prune(index map[string][]*conn, path string, gone func(*conn) bool) {
	if left := slices.DeleteFunc(index[path], gone); len(left) > 0 {
		index[path] = left
	} else {
		delete(index, path)
	}
}

func (t *watchTable) count() int {
	total := 0
	for _, paths := range t.modes {
		total += len(paths)
	}
	return total
}

// trigger adds to hit the connections that watch ch, and uses up one-shot watches.
func (t *watchTable) trigger(ch change, hit map[*conn]struct{}) {
	prune(t.watchers, ch.path, func(c *conn) bool {
		hit[c] = struct{}{}
		usedUp := t.modes[c][ch.path] == oneShot
		if usedUp {
			delete(t.modes[c], ch.path)
		}
		return usedUp
	})
	if ch.event == wire.NodeChildrenChanged {
		return
	}
	for path := ch.path; ; path, _ = split(path) {
		for _, c := range t.recursive[path] {
			hit[c] = struct{}{}
		}
		if path == "/" {
			return
		}
	}
}

// watches belong to connections, not to sessions.
type watches struct {
	data, child *watchTable
}

func newWatches() watches {
	return watches{data: newWatchTable(), child: newWatchTable()}
}

// fire sends each change once to each connection that watches it.
func (w watches) fire(changes []change) {
	for _, ch := range changes {
		hit := make(map[*conn]struct{})
		if ch.event != wire.NodeChildrenChanged {
			w.data.trigger(ch, hit)
		}
		if ch.event == wire.NodeChildrenChanged || ch.event == wire.NodeDeleted {
			w.child.trigger(ch, hit)
		}
		for c := range hit {
			if c.identity.may(permRead, ch.acl) {
				c.notify(ch.event, ch.path)
			}
		}
	}
}

func (w watches) forget(c *conn) {
	for _, table := range []*watchTable{w.data, w.child} {
		for path := range table.modes[c] {
			table.remove(c, path)
		}
		delete(table.modes, c)
	}
}

func (w watches) addBoth(c *conn, mode watchMode, paths ...string) {
	for _, path := range paths {
		w.data.add(c, path, mode)
		w.child.add(c, path, mode)
	}
}

func (w watches) addPersistent(c *conn, path string, mode int32) wire.Code {
	switch mode {
	case wire.AddPersistent:
		w.addBoth(c, persistent, path)
	case wire.AddRecursive:
		w.addBoth(c, recursive, path)
	default:
		return wire.MarshallingError
	}
	return wire.OK
}

func (w watches) remove(c *conn, path string, mode int32) wire.Code {
	if mode < wire.RemoveChildren || mode > wire.RemoveAny {
		return wire.MarshallingError
	}
	data := mode != wire.RemoveChildren && w.data.remove(c, path)
	child := mode != wire.RemoveData && w.child.remove(c, path)
	if !data && !child {
		return wire.NoWatcher
	}
	return wire.OK
}

// restore serves setWatches. A one-shot watch whose event was missed fires at
// once instead of being set, whatever the node's ACL.
func (w watches) restore(c *conn, list *wire.Watches, t *tree) {
	rearm := func(table *watchTable, paths []string, missed wire.EventType, changed func(*node) int64) {
		for _, path := range paths {
			switch n := t.get(path); {
			case n == nil:
				c.notify(wire.NodeDeleted, path)
			case changed(n) > list.Zxid:
				c.notify(missed, path)
			default:
				table.add(c, path, oneShot)
			}
		}
	}
	rearm(w.data, list.Data, wire.NodeDataChanged, func(n *node) int64 { return n.meta.Mzxid })
	for _, path := range list.Exist {
		if t.get(path) != nil {
			c.notify(wire.NodeCreated, path)
		} else {
			w.data.add(c, path, oneShot)
		}
	}
	rearm(w.child, list.Child, wire.NodeChildrenChanged, func(n *node) int64 { return n.meta.Pzxid })
	w.addBoth(c, persistent, list.Persistent...)
	w.addBoth(c, recursive, list.Recursive...)
}
